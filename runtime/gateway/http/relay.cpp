#include "runtime/gateway/http/relay.h"

#include <algorithm>
#include <limits>

#include "runtime/base/text.h"

namespace policyc::gateway {
namespace {

constexpr std::string_view hop_field = "policygate-hop";
// To a member with room, and from there to one that claimed the job meanwhile.
constexpr std::uint64_t most_hops = 3;
constexpr Size largest_members_list = mebibytes(32);

// They are about one connection, or are written afresh.
net::Fields without_connection_fields(net::Fields fields) {
  for (const std::string_view name :
       choices("connection", "keep-alive", "te", "trailer", "upgrade", "host", "expect",
               "content-length", "transfer-encoding", hop_field))
    net::remove_fields(fields, name);
  return fields;
}

// Another member may have a configuration of its own while a change is rolled out.
bool turns_work_away(unsigned status) {
  return status == 401 || status == 403 || status == 404 || status >= 500;
}

}  // namespace

Result<Hop> read_hop(const net::Head& head) {
  const auto values = values_of(head.fields, hop_field);
  const auto words = split(values.size() == 1 ? values[0] : "", ' ');
  const std::uint64_t count = parse_unsigned(words[0]).value_or(0);
  const std::uint64_t user = words.size() == 3 ? parse_unsigned(words[2]).value_or(UINT64_MAX) : 0;
  if (count == 0 || words.size() < 2 || words.size() > 3 ||
      user > std::numeric_limits<uid_t>::max())
    return fail("this port is for the members of a cluster");
  Hop hop{count, TRY(decode<Placement>(words[1]))};
  if (words.size() == 3) hop.user = static_cast<uid_t>(user);
  return hop;
}

Result<net::Head> Relay::send(const cluster::Member& member, Placement placement,
                              HttpRequest request, const BodySink& sink) {
  const Hop& hop = asker_.hop;
  if (hop.count >= most_hops) return fail("the call has been passed on too often");
  request.fields.push_back(
      {std::string(hop_field), fmt::format("{} {}{}", hop.count + 1, name_in(placement),
                                           hop.user ? fmt::format(" {}", *hop.user) : "")});
  return cluster_.call(member, std::move(request), sink, asker_.is_abandoned);
}

Result<net::Head> Relay::call(const cluster::Member& member, Placement placement,
                              HttpRequest request, const BodySink& sink) {
  for (const char* name : {"authorization", "traceparent"}) {
    for (const std::string_view value : values_of(asker_.head.fields, name))
      request.fields.push_back({name, std::string(value)});
  }
  return send(member, placement, std::move(request), sink);
}

HttpRequest Relay::same_request() const {
  return {.method = asker_.head.method,
          .path = asker_.target,
          .fields = without_connection_fields(asker_.head.fields)};
}

AskMember Relay::asking() {
  if (asker_.hop.count > 0) return nullptr;
  return [this](const cluster::Member& member) -> Result<MembersAnswer> {
    std::string text;
    HttpRequest request = same_request();
    request.method = "GET";
    const net::Head head = TRY(send(member, Placement::here, std::move(request),
                                    [&](const net::Head& /*head*/, std::string_view piece) {
                                      text += piece;
                                      return text.size() <= largest_members_list.bytes
                                                 ? Result<>()
                                                 : fail("its list is too long");
                                    }));
    if (head.status != 200) return fail("it answered {}", head.status);
    return MembersAnswer{TRY(parse_json(text)), head.fields};
  };
}

Delivery Relay::pass_on(const cluster::Member& member, std::optional<Placement> new_work,
                        BodySource body, Response& response) {
  const net::Head& asked = asker_.head;
  Delivery delivery = Delivery::unsent;
  bool is_chunked = false;
  const auto write = [&](std::string_view bytes) {
    return asker_.send(bytes) ? Result<>()
                              : of_kind(ErrorKind::conflict, fail("the client has gone"));
  };
  HttpRequest request = same_request();
  if (asked.is_chunked || asked.content_length.value_or(0) > 0) request.body = std::move(body);
  request.on_sending = [&] { delivery = Delivery::unanswered; };
  request.on_head = [&](const net::Head& head) -> Result<> {
    if (new_work && turns_work_away(head.status))
      return of_kind(ErrorKind::conflict, fail("it has no room"));
    delivery = Delivery::answered;
    response = {.status = head.status, .is_sent = true};
    net::Fields fields = without_connection_fields(head.fields);
    is_chunked = head.is_chunked && !asked.is_http_1_0 && asked.method != "HEAD";
    if (is_chunked) fields.push_back({"Transfer-Encoding", "chunked"});
    if (head.content_length)
      fields.push_back({"Content-Length", std::to_string(*head.content_length)});
    if (!asked.keeps_alive || asked.is_http_1_0 || !asker_.is_request_read())
      fields.push_back({"Connection", "close"});
    return write(fmt::format("HTTP/1.1 {} {}\r\n{}\r\n", head.status, head.phrase,
                             net::field_lines(fields)));
  };
  const auto head = send(member, new_work.value_or(Placement::here), std::move(request),
                         [&](const net::Head& /*head*/, std::string_view piece) {
                           return is_chunked
                                      ? write(fmt::format("{:x}\r\n{}\r\n", piece.size(), piece))
                                      : write(piece);
                         });
  if (delivery == Delivery::answered)
    response.is_cut = !head || (is_chunked && !write("0\r\n\r\n"));
  return delivery;
}

Response Relay::answer(const std::function<Response(Placement)>& answer_here,
                       const std::function<BodySource()>& rewind) {
  Response response;
  auto instead = cluster_.follow_detours(
      asker_.hop.placement,
      [&](Placement placement) {
        response = answer_here(placement);
        return response.detour;
      },
      [&](const cluster::Member& member, std::optional<Placement> new_work) {
        return pass_on(member, new_work, rewind(), response);
      });
  return instead ? response_of(std::move(*instead)) : response;
}

BodySource RewindableBody::rewind() {
  return [this, is_first = true]() mutable -> Result<std::string_view> {
    if (std::exchange(is_first, false)) {
      if (!start_) return fail("the request's body cannot be read again");
      if (!start_->empty()) return *start_;
    }
    const std::string_view piece = TRY(source_());
    if (start_ && start_->size() + piece.size() > limit_.bytes) start_.reset();
    if (start_) *start_ += piece;
    return piece;
  };
}

}  // namespace policyc::gateway
