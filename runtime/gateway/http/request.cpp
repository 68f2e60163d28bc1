#include "runtime/gateway/http/request.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/gateway/e2b/service.h"
#include "runtime/gateway/http/answers.h"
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

// The console's own calls, which a browser marks so.
bool is_from_our_page(const net::Fields& fields) {
  return values_of(fields, "sec-fetch-site") == std::vector<std::string_view>{"same-origin"} &&
         !values_of(fields, "authorization").empty();
}

// A token that is given decides, so a wrong one never falls back to the peer's user.
OrRefusal<CallerPointer> identify(const Gateway& gateway, const net::Fields& fields,
                                  std::optional<uid_t> user) {
  constexpr std::string_view scheme = "bearer ";
  const auto given = values_of(fields, "authorization");
  if (given.empty()) {
    if (!user) return refuse(401, "send a token as `Authorization: Bearer TOKEN`");
    if (CallerPointer caller = gateway.caller_with_user(*user)) return caller;
    return refuse(
        401,
        fmt::format("user {} is no caller: send a token as `Authorization: Bearer TOKEN`", *user));
  }
  if (given.size() > 1 || to_lower_ascii(given[0].substr(0, scheme.size())) != scheme)
    return refuse(401, "send one token, as `Authorization: Bearer TOKEN`");
  if (CallerPointer caller = gateway.caller_with_token(trim(given[0].substr(scheme.size()))))
    return caller;
  Response refused = refusal(401, "no caller has this token");
  refused.has_wrong_token = true;
  return std::unexpected(std::move(refused));
}

OrRefusal<> check_audience(const Route& route, const Caller& caller, const net::Fields& fields) {
  if (route.audience == Audience::reviewers && !caller.is_reviewer)
    return refuse(403, "only a reviewer may do this, and a caller cannot be one");
  if (route.audience == Audience::callers && caller.is_reviewer)
    return refuse(403, "only a caller may do this, and a reviewer cannot be one");
  if (is_from_a_page(fields) && !caller.is_reviewer)
    return refuse(403, "the console is for reviewers, and this token is a caller's");
  return {};
}

bool declares_plain_json(const net::Fields& fields) {
  const auto types = values_of(fields, "content-type");
  return types.size() == 1 && values_of(fields, "content-encoding").empty() &&
         to_lower_ascii(trim(split(types[0], ';')[0])) == "application/json";
}

// A form's wrapping would silently become part of the file.
bool is_sent_as_it_is(const net::Fields& fields) {
  const auto is_form = [](std::string_view type) {
    return to_lower_ascii(type).starts_with("multipart/form-data");
  };
  return values_of(fields, "content-encoding").empty() &&
         std::ranges::none_of(values_of(fields, "content-type"), is_form);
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
  return fmt::format("{}{}{}OPTIONS", takes("GET") ? "GET, HEAD, " : "",
                     takes("POST") ? "POST, " : "", takes("DELETE") ? "DELETE, " : "");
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

OrRefusal<std::string> check_head(const net::Head& head, std::optional<uid_t> user, bool is_tls) {
  // Any page may link to the console, which holds nothing.
  const bool opens_console = head.method == "GET" && head.target == "/console";
  if (is_from_a_page(head.fields) && !is_from_our_page(head.fields) && !opens_console)
    return refuse(403, "requests from web pages are not answered");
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

  if (is_from_a_page(head.fields) && e2b::Service::owns(target->path_and_query))
    return refuse(403, "requests from web pages are not answered");
  return target->path_and_query;
}

OrRefusal<Call> admit(const Gateway& gateway, const net::Head& head, const std::string& target,
                      std::optional<uid_t> user) {
  auto call = route_of(head.method, target);
  if (!call) return call;
  call->head = &head;
  const Route& route = *call->route;
  if (route.audience != Audience::anybody) {
    auto caller = identify(gateway, head.fields, user);
    if (!caller) return std::unexpected(std::move(caller.error()));
    if (auto may = check_audience(route, **caller, head.fields); !may)
      return std::unexpected(std::move(may.error()));
    call->caller = std::move(*caller);
  } else if (head.is_chunked || head.content_length.value_or(0) > 0) {
    return refuse(400, fmt::format("{} takes no body", call->route->path));
  }
  const auto names_events = [](const std::string& type) {
    return type.starts_with("text/event-stream");
  };
  call->takes_events = head.method != "HEAD" &&
                       std::ranges::any_of(net::items_of(head.fields, "accept"), names_events);
  if (route.can_stream && call->takes_events && !call->has_own_wait) call->wait = net::forever;
  if (route.body_schema == raw_bytes) {
    if (!is_sent_as_it_is(head.fields))
      return refuse(
          415,
          "send the file's own bytes as the body, with no form around them and no compression");
  } else if (!route.body_schema.empty() && !declares_plain_json(head.fields)) {
    return refuse(415, "send the body with `Content-Type: application/json`, uncompressed");
  }
  return call;
}

OrRefusal<std::string_view> BodyPieces::next() {
  const net::Head& head = parser_.head();
  const bool is_first = !started_;
  if (is_first) started_ = monotonic_time();
  const Duration time = is_file_ ? time_for_file(received_) : transfer_time;
  const Duration pause = is_file_ ? file_patience : patience;
  stream_.limit_time(*started_ + time, pause);
  if (is_first && !parser_.is_done() && !head.is_http_1_0 &&
      !net::items_of(head.fields, "expect").empty()) {
    // If this fails, so does the next read.
    if (stream_.write("HTTP/1.1 100 Continue\r\n\r\n")) std::ignore = stream_.flush();
  }
  while (!parser_.is_done()) {
    const auto step = parser_.read_body(stream_.buffered());
    if (!step) return refuse(400, "cannot read the request's body: " + step.error().message);
    stream_.consume(step->consumed);
    received_.bytes += step->piece.size();
    if (!step->piece.empty()) return step->piece;
    if (step->consumed > 0) continue;
    if (auto more =
            read_more(stream_, "body",
                      fmt::format("{}, with no pause of {}", to_string(time), to_string(pause)));
        !more)
      return std::unexpected(std::move(more.error()));
  }
  return std::string_view();
}

OrRefusal<> read_body(net::Stream& stream, net::MessageParser& parser, Size limit,
                      ReceivedBody& body) {
  const auto too_large = [&] {
    return refuse(413, fmt::format("the body is larger than {}", to_string(limit)));
  };
  if (parser.head().content_length.value_or(0) > limit.bytes) return too_large();
  BodyPieces pieces(stream, parser, false);
  for (Size received;;) {
    const auto piece = pieces.next();
    if (!piece) return std::unexpected(piece.error());
    if (piece->empty()) return {};
    received.bytes += piece->size();
    if (received > limit) return too_large();
    if (!body.add(*piece)) return std::unexpected(answers::unkept_body());
  }
}

}  // namespace policyc::gateway
