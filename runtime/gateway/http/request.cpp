#include "runtime/gateway/http/request.h"

#include <algorithm>

#include "runtime/gateway/http/listener.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

std::unexpected<Response> refuse(unsigned status, std::string_view message) {
  return std::unexpected(refusal(status, message));
}

OrRefusal<> read_more(Stream& stream, std::string_view part, std::string_view allowance) {
  const auto filled = stream.fill();
  if (filled.value_or(false)) return {};
  if (!filled && filled.error().system_code == ETIMEDOUT)
    return refuse(408, fmt::format("the request's {} must arrive within {}", part, allowance));
  return refuse(400, fmt::format("the connection closed inside the request's {}", part));
}

// A page cannot remove these fields. Sec-Fetch-Mode proves nothing, since Node's fetch sends it.
bool is_from_a_page(const Fields& fields) {
  return !values_of(fields, "origin").empty() ||
         std::ranges::any_of(values_of(fields, "sec-fetch-site"),
                             [](std::string_view site) { return site != "none"; });
}

// A token that is given decides, so a wrong one never falls back to the peer's user.
Result<const Caller*> identify(const Gateway& gateway, const Fields& fields,
                               std::optional<uid_t> user) {
  constexpr std::string_view scheme = "bearer ";
  const auto given = values_of(fields, "authorization");
  if (given.empty()) {
    if (!user) return fail("send a token as `Authorization: Bearer TOKEN`");
    if (const Caller* caller = gateway.caller_with_user(*user)) return caller;
    return fail("user {} is no caller: send a token as `Authorization: Bearer TOKEN`", *user);
  }
  if (given.size() > 1 || to_lower_ascii(given[0].substr(0, scheme.size())) != scheme)
    return fail("send one token, as `Authorization: Bearer TOKEN`");
  if (const Caller* caller = gateway.caller_with_token(trim(given[0].substr(scheme.size()))))
    return caller;
  return fail("no caller has this token");
}

bool declares_plain_json(const Fields& fields) {
  const auto types = values_of(fields, "content-type");
  return types.size() == 1 && values_of(fields, "content-encoding").empty() &&
         to_lower_ascii(trim(split(types[0], ';')[0])) == "application/json";
}

}  // namespace

OrRefusal<> read_head(Stream& stream, MessageParser& parser) {
  stream.limit_time(from_now(patience));
  while (true) {
    const auto length = parser.read_head(stream.buffered());
    if (!length) {
      const bool is_too_large = parser.head().fields.size() > field_count_limit ||
                                length.error().message.contains("longer than");
      return refuse(is_too_large ? 431 : 400, "cannot read the request: " + length.error().message);
    }
    stream.consume(*length);
    if (*length > 0) return {};
    if (auto more = read_more(stream, "head", to_string(patience)); !more) return more;
  }
}

OrRefusal<Call> admit(const Gateway& gateway, const Head& head, std::optional<uid_t> user,
                      bool is_tls) {
  if (is_from_a_page(head.fields)) return refuse(403, "requests from web pages are not answered");
  const auto hosts = values_of(head.fields, "host");
  if (hosts.size() != 1) return refuse(400, "the request must have one Host field");
  // A page whose own name was made to resolve to loopback is not cross-site to its browser.
  if (!user && !is_tls && !names_loopback(hosts[0]))
    return refuse(403, "without TLS, Host must be `localhost` or a loopback address");

  auto call = find_route(head);
  if (!call) return call;
  if (!call->route->is_public) {
    const auto caller = identify(gateway, head.fields, user);
    if (!caller) return refuse(401, caller.error().message);
    call->caller = *caller;
  } else if (head.is_chunked || head.content_length.value_or(0) > 0) {
    return refuse(400, fmt::format("{} takes no body", call->route->path));
  }
  if (call->route->takes_proposal && !declares_plain_json(head.fields))
    return refuse(415, "send the proposal with `Content-Type: application/json`, uncompressed");
  return call;
}

OrRefusal<std::string> read_body(Stream& stream, MessageParser& parser, Size limit) {
  if (parser.is_done()) return {};
  const auto too_large = [&] {
    return refuse(413, fmt::format("the body is larger than {}", to_string(limit)));
  };
  const Head& head = parser.head();
  if (head.content_length.value_or(0) > limit.bytes) return too_large();
  stream.limit_time(from_now(transfer_time), patience);
  if (!head.is_http_1_0 &&
      items_of(head.fields, "expect") == std::vector<std::string>{"100-continue"}) {
    // If this fails, so does the next read.
    if (stream.write("HTTP/1.1 100 Continue\r\n\r\n")) std::ignore = stream.flush();
  }
  const std::string allowance =
      fmt::format("{}, with no pause of {}", to_string(transfer_time), to_string(patience));
  std::string body;
  while (!parser.is_done()) {
    const auto step = parser.read_body(stream.buffered());
    if (!step) return refuse(400, "cannot read the request's body: " + step.error().message);
    if (body.size() + step->piece.size() > limit.bytes) return too_large();
    body += step->piece;
    stream.consume(step->consumed);
    if (step->consumed > 0) continue;
    if (auto more = read_more(stream, "body", allowance); !more)
      return std::unexpected(std::move(more.error()));
  }
  return body;
}

}  // namespace policyc
