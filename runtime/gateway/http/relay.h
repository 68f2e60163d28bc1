// Sends a request on to another member of the cluster, and its answer back as it comes. The request
// keeps its caller's own token, so the other member checks it as it would any other.
#pragma once

#include <sys/types.h>

#include "runtime/gateway/core/cluster.h"
#include "runtime/gateway/http/response.h"

namespace policyc::gateway {

// How a request came here. A member says so in a field, which counts only on the members' port.
struct Hop {
  std::uint64_t count = 0;
  Placement placement = Placement::anywhere;
  std::optional<uid_t> user{};  // of the Unix socket that it first came by
};

Result<Hop> read_hop(const net::Head& head);

// The connection that a request came by, from its call's own thread.
struct Asker {
  const net::Head& head;
  std::string target;
  Hop hop;
  std::function<bool()> is_abandoned;
  std::function<bool(std::string_view)> send;
  std::function<bool()> is_request_read;
};

class Relay {
 public:
  Relay(Cluster& cluster, Asker asker) : cluster_(cluster), asker_(std::move(asker)) {}

  // Gives the response of `answer_here`, or one that `is_sent` if another member has answered.
  // `rewind` gives the request's body from its start.
  Response answer(const std::function<Response(Placement)>& answer_here,
                  const std::function<BodySource()>& rewind);

  // Another request, in the same caller's name.
  Result<net::Head> call(const cluster::Member& member, Placement placement, HttpRequest request,
                         const BodySink& sink);
  // Empty if a member is asking, which wants only what is here.
  AskMember asking();

 private:
  Result<net::Head> send(const cluster::Member& member, Placement placement, HttpRequest request,
                         const BodySink& sink);
  [[nodiscard]] HttpRequest same_request() const;
  // It sets `response` once some of an answer has gone to the client.
  Delivery pass_on(const cluster::Member& member, std::optional<Placement> new_work,
                   BodySource body, Response& response);

  Cluster& cluster_;
  Asker asker_;
};

// A body that is read as it arrives, and whose start can be read again.
class RewindableBody {
 public:
  // Once more than `limit` has been read, it cannot be.
  RewindableBody(BodySource source, Size limit) : source_(std::move(source)), limit_(limit) {}
  BodySource rewind();

 private:
  BodySource source_;
  Size limit_;
  std::optional<std::string> start_{std::in_place};
};

}  // namespace policyc::gateway
