// A request's body on its way to the server. One that a rule gives a schema is first read whole and
// checked, and the server must then read it as the broker did. Any other is passed on as it comes.
#pragma once

#include "runtime/base/units.h"
#include "runtime/broker/http/wire.h"
#include "runtime/net/head.h"
#include "runtime/rules/schema/schema.h"

namespace policyc::broker {

// Do the fields that will be forwarded declare plain JSON in UTF-8?
Result<> check_json_fields(const net::Fields& fields);
// Fails if it is too long to hold.
Result<std::string> receive_json_body(net::Stream& client, net::MessageParser& request);
Result<> check_json_body(std::string_view body, const Schema& schema);

// It has a task of its own, since a server may answer before it has read the body, while it reads
// it, or without reading any.
class Upload {
 public:
  struct Plan {
    // If it has been read already.
    std::optional<std::string_view> whole_body;
    bool is_chunked = false;
    // No trailer may have its name.
    std::string credential_field{};
    // Sees each piece before it is sent, and may refuse it.
    std::function<Result<>(Size)> meter{};
  };

  Upload(net::Stream& client, net::MessageParser& request, net::Stream& server, Plan plan)
      : client_(client), request_(request), server_(server), plan_(std::move(plan)) {}
  Upload(const Upload&) = delete;
  Upload& operator=(const Upload&) = delete;
  ~Upload() { stop(); }

  Result<> start();
  void await_end() { task_.join(); }
  // If it is still under way, both streams then need a new time limit.
  void stop();

  [[nodiscard]] bool is_whole() const { return is_whole_; }
  // The client's or the meter's. It also makes every call on the server's stream fail.
  [[nodiscard]] const std::optional<Error>& failure() const { return failure_; }

 private:
  Result<> send();

  net::Stream& client_;
  net::MessageParser& request_;
  net::Stream& server_;
  Plan plan_;
  bool is_whole_ = false;
  bool is_stopped_ = false;
  std::optional<Error> failure_;
  net::SideTask task_;
};

}  // namespace policyc::broker
