#include "runtime/gateway/http/request.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/gateway/http/listener.h"
#include "runtime/gateway/http/target.h"
#include "runtime/net/event_loop.h"

namespace policyc::gateway {
namespace {

std::unexpected<Response> refuse(unsigned status, std::string_view message) {
  return std::unexpected(refusal(status, message));
}

OrRefusal<> read_more(net::Stream& stream, std::string_view part, std::string_view allowance) {
  const auto filled = stream.fill();
  if (filled.value_or(false)) return {};
  if (!filled && filled.error().system_code == ETIMEDOUT)
    return refuse(408, fmt::format("the request's {} must arrive within {}", part, allowance));
  return refuse(400, fmt::format("the connection closed inside the request's {}", part));
}

// A page cannot remove these fields. Sec-Fetch-Mode proves nothing, since Node's fetch sends it.
bool is_from_a_page(const net::Fields& fields) {
  return !values_of(fields, "origin").empty() ||
         std::ranges::any_of(values_of(fields, "sec-fetch-site"),
                             [](std::string_view site) { return site != "none"; });
}

// A token that is given decides, so a wrong one never falls back to the peer's user.
Result<const Caller*> identify(const Gateway& gateway, const net::Fields& fields,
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

bool declares_plain_json(const net::Fields& fields) {
  const auto types = values_of(fields, "content-type");
  return types.size() == 1 && values_of(fields, "content-encoding").empty() &&
         to_lower_ascii(trim(split(types[0], ';')[0])) == "application/json";
}

// Those that a resource could have. Any other gets 501 and not 405.
bool is_http_method(std::string_view method) {
  constexpr std::array<std::string_view, 8> known{"GET",    "HEAD",    "POST",  "PUT",
                                                  "DELETE", "OPTIONS", "TRACE", "PATCH"};
  return std::ranges::count(known, method) != 0;
}

// OPTIONS and 405 list the routes' methods, and those that the server adds to them.
std::string allowed_methods(std::string_view target) {
  const std::string path(target.substr(0, target.find('?')));
  const auto takes = [&](const char* method) {
    return path == "*" || find_route({.method = method, .target = path}).has_value();
  };
  return fmt::format("{}{}OPTIONS", takes("GET") ? "GET, HEAD, " : "",
                     takes("POST") ? "POST, " : "");
}

// OPTIONS is answered here, and so ends the connection as a refusal does.
OrRefusal<Call> route_of(const std::string& method, const std::string& target) {
  auto call = find_route({.method = method == "HEAD" ? "GET" : method, .target = target});
  if (target != "*" && (call || call.error().status != 405)) return call;
  Response response = method == "OPTIONS" ? Response{.type = ""} : std::move(call.error());
  net::set_field(response.fields, {"Allow", allowed_methods(target)});
  return std::unexpected(std::move(response));
}

unsigned status_of_unread(const Error& error, const net::Head& head, std::string_view input) {
  if (head.fields.size() > net::field_count_limit) return 431;
  if (error.kind != ErrorKind::headers_too_long) return 400;
  return input.substr(0, net::head_size_limit).contains('\n') ? 431 : 414;
}

}  // namespace

OrRefusal<> read_head(net::Stream& stream, net::MessageParser& parser) {
  stream.limit_time(net::from_now(patience));
  while (true) {
    // Some clients send an empty line after a body.
    while (stream.buffered().starts_with("\r\n")) stream.consume(2);
    const auto length = parser.read_head(stream.buffered());
    if (!length) {
      return refuse(status_of_unread(length.error(), parser.head(), stream.buffered()),
                    "cannot read the request: " + length.error().message);
    }
    stream.consume(*length);
    if (*length > 0) return {};
    if (auto more = read_more(stream, "head", to_string(patience)); !more) return more;
  }
}

OrRefusal<Call> admit(const Gateway& gateway, const net::Head& head, std::optional<uid_t> user,
                      bool is_tls) {
  if (is_from_a_page(head.fields)) return refuse(403, "requests from web pages are not answered");
  if (!is_http_method(head.method))
    return refuse(501, "the methods here are " + allowed_methods("*"));
  const auto target = read_target(head);
  if (!target) return refuse(400, target.error().message);
  if (!user && !is_tls) {
    // A page whose own name was made to resolve to loopback is not cross-site to its browser.
    if (target->authority && !names_loopback(*target->authority))
      return refuse(403, "without TLS, Host must be `localhost` or a loopback address");
    if (target->needs_tls) return refuse(421, "this port has no TLS, and the target is https");
  }
  const auto is_unknown = [](const std::string& expected) { return expected != "100-continue"; };
  if (std::ranges::any_of(net::items_of(head.fields, "expect"), is_unknown))
    return refuse(417, "the only expectation that can be met is `100-continue`");

  auto call = route_of(head.method, target->path_and_query);
  if (!call) return call;
  if (!call->route->is_public) {
    const auto caller = identify(gateway, head.fields, user);
    if (!caller) return refuse(401, caller.error().message);
    call->caller = *caller;
  } else if (head.is_chunked || head.content_length.value_or(0) > 0) {
    return refuse(400, fmt::format("{} takes no body", call->route->path));
  }
  const auto names_events = [](const std::string& type) {
    return type.starts_with("text/event-stream");
  };
  call->wants_events = call->route->can_stream && head.method != "HEAD" &&
                       std::ranges::any_of(net::items_of(head.fields, "accept"), names_events);
  if (call->wants_events && !call->has_own_wait) call->wait = net::forever;
  if (!call->route->body_schema.empty() && !declares_plain_json(head.fields))
    return refuse(415, "send the body with `Content-Type: application/json`, uncompressed");
  return call;
}

OrRefusal<std::string> read_body(net::Stream& stream, net::MessageParser& parser, Size limit) {
  if (parser.is_done()) return {};
  const auto too_large = [&] {
    return refuse(413, fmt::format("the body is larger than {}", to_string(limit)));
  };
  const net::Head& head = parser.head();
  if (head.content_length.value_or(0) > limit.bytes) return too_large();
  stream.limit_time(net::from_now(transfer_time), patience);
  if (!head.is_http_1_0 && !net::items_of(head.fields, "expect").empty()) {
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

}  // namespace policyc::gateway
