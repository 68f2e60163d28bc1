#include "runtime/broker/http/request_body.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/broker/http/fields.h"

namespace policyc::broker {
namespace {

constexpr Size json_body_limit = mebibytes(1);

bool is_json_type(std::string_view content_type) {
  const std::string lower = to_lower_ascii(content_type);
  const auto parts = split(lower, ';');
  const std::string_view type = trim(parts.at(0));
  const bool has_suffix = type.starts_with("application/") && type.ends_with("+json") &&
                          type.find_first_of(", \t") == std::string_view::npos;
  if (type != "application/json" && !has_suffix) return false;
  return std::all_of(parts.begin() + 1, parts.end(), [](std::string_view parameter) {
    return trim(parameter) == "charset=utf-8" || trim(parameter) == "charset=\"utf-8\"";
  });
}

}  // namespace

Result<> check_json_fields(const net::Fields& fields) {
  if (!net::values_of(fields, "content-encoding").empty()) return fail("it has a Content-Encoding");
  const auto types = net::values_of(fields, "content-type");
  if (types.size() != 1 || !is_json_type(types[0]))
    return fail("its Content-Type must be application/json, in UTF-8");
  return {};
}

Result<std::string> receive_json_body(net::Stream& client, net::MessageParser& request) {
  std::string body;
  TRY(receive_body(client, request, [&](std::string_view piece) -> Result<> {
    if (body.size() + piece.size() > json_body_limit.bytes)
      return fail("it is longer than {}", to_string(json_body_limit));
    body += piece;
    return {};
  }));
  return body;
}

Result<> check_json_body(std::string_view body, const Schema& schema) {
  const JsonDocument value = TRY(within("it is not JSON", JsonDocument::parse(body)));
  const auto violations = schema.validate(value);
  if (!violations.empty()) return fail("{}", to_string(violations.front()));
  return {};
}

Result<> Upload::start() {
  return task_.start([this] {
    const Result<> sent = send();
    if (sent || is_stopped_) return;
    failure_ = sent.error();
    server_.give_up();
  });
}

void Upload::stop() {
  if (!task_.is_running()) return;
  is_stopped_ = true;
  client_.give_up();
  server_.give_up();
  task_.join();
}

// When the server stops taking the body, its answer may still be there to read. The rest is then
// read and dropped, since many clients read nothing until they have sent it all.
Result<> Upload::send() {
  bool is_taken = true;
  const Sink sink = [&](std::string_view piece) -> Result<> {
    if (!is_taken) return {};
    TRY(plan_.meter({piece.size()}));
    is_taken = send_piece(server_, plan_.is_chunked, piece).has_value();
    return {};
  };
  const BeforeWait flush = [&]() -> Result<Instant> {
    is_taken = is_taken && server_.flush();
    return net::never;
  };
  TRY(plan_.whole_body ? sink(*plan_.whole_body) : receive_body(client_, request_, sink, flush));
  net::Fields trailers = request_trailers_to_forward(request_.trailers());
  net::remove_fields(trailers, plan_.credential_field);
  is_whole_ = is_taken && end_body(server_, plan_.is_chunked, trailers);
  return {};
}

}  // namespace policyc::broker
