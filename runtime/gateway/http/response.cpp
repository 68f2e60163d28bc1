#include "runtime/gateway/http/response.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <utility>

namespace policyc::gateway {
namespace {

constexpr Size longest_held_body = kibibytes(256);

unsigned status_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::ok:
      return 200;
    case Outcome::invalid:
      return 400;
    case Outcome::forbidden:
      return 403;
    case Outcome::not_found:
      return 404;
    case Outcome::conflict:
      return 409;
    case Outcome::too_large:
      return 413;
    case Outcome::rate_limited:
      return 429;
    case Outcome::busy:
    case Outcome::stopping:
      return 503;
    case Outcome::failed:
      break;
  }
  return 500;
}

const Status& status_numbered(unsigned number) {
  const auto found = std::ranges::find(statuses(), number, &Status::number);
  if (found == statuses().end()) broken_invariant("an HTTP status is not in the table");
  return *found;
}

std::string date_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  gmtime_r(&now, &parts);
  std::array<char, 64> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%a, %d %b %Y %T GMT", &parts)};
}

}  // namespace

const std::vector<Status>& statuses() {
  static const std::vector<Status> table{
      {200, "OK", "", "Success"},
      {202, "Accepted", "", "The MCP message needs no answer"},
      {400, "Bad Request", "invalid", "The request or the proposal is malformed"},
      {401, "Unauthorized", "unauthenticated", "The caller is not known"},
      {403, "Forbidden", "forbidden", "The caller may not do this, or a web page sent it"},
      {404, "Not Found", "not_found", "There is no such thing for this caller"},
      {405, "Method Not Allowed", "method_not_allowed", "The route takes another method"},
      {408, "Request Timeout", "timeout", "The request arrived too slowly"},
      {409, "Conflict", "conflict", "The request contradicts an earlier one"},
      {413, "Content Too Large", "too_large", "The body is too large"},
      {414, "URI Too Long", "too_large", "The target is too long"},
      {415, "Unsupported Media Type", "unsupported_type", "The body is not plain JSON"},
      {417, "Expectation Failed", "invalid", "Expect is not 100-continue"},
      {421, "Misdirected Request", "invalid", "An https URL came without TLS"},
      {429, "Too Many Requests", "rate_limited", "The caller is at one of its limits"},
      {431, "Request Header Fields Too Large", "too_large", "The head is too large"},
      {500, "Internal Server Error", "failed", "The gateway failed"},
      {501, "Not Implemented", "method_not_allowed", "The gateway knows no such method"},
      {503, "Service Unavailable", "busy", "The gateway is full or stopping"}};
  return table;
}

Body text_body(std::string text) {
  const Size length{text.size()};
  return {length, [text = std::move(text)](const Body::Sink& sink) { sink(text); }};
}

// A job's outputs may come to 256MiB, and escaping can make that six times as long. So a long text
// is made twice, once to be measured and once to be sent, and only a short one is kept.
Body json_body(Json value) {
  Size length{1};
  std::string text;
  write_canonical_json(value, [&](std::string_view piece) {
    length.bytes += piece.size();
    if (length <= longest_held_body) text += piece;
  });
  if (length <= longest_held_body) return text_body(std::move(text) + "\n");
  return {length, [value = std::move(value)](const Body::Sink& sink) {
            write_canonical_json(value, sink);
            sink("\n");
          }};
}

Response response_of(Reply reply) {
  std::string id = job_under_way(reply);
  return {.status = status_of(reply.outcome),
          .body = json_body(std::move(reply.body)),
          .job_under_way = std::move(id),
          .detour = std::move(reply.detour)};
}

Response response_of(e2b::Answer answer) {
  return {.status = answer.status,
          .type = answer.type,
          .body = text_body(std::move(answer.body)),
          .fields = std::move(answer.fields),
          .phrase = std::move(answer.phrase),
          .has_wrong_token = answer.has_wrong_token,
          .is_cut = answer.is_cut,
          .detour = std::move(answer.detour)};
}

Response response_of(DownloadOrRefusal download) {
  if (!download) return response_of(std::move(download.error()));
  // The job chose the file's name, so no field repeats it.
  net::Fields fields{{"Content-Disposition", "attachment"},
                     {"Content-Security-Policy", "sandbox; default-src 'none'"}};
  if (download->digest)
    fields.push_back({"ETag", fmt::format("\"{}\"", to_string(*download->digest))});
  return {
      .type = "application/octet-stream",
      .body = {.length = download->size, .file = std::make_shared<Fd>(std::move(download->file))},
      .fields = std::move(fields)};
}

Response refusal(unsigned status, std::string_view message) {
  const Json error = Json::Object{{"code", status_numbered(status).code}, {"message", message}};
  return {.status = status, .body = json_body(Json::Object{{"error", error}})};
}

std::string head_of(const Response& response, bool keeps_alive) {
  net::Fields fields = response.fields;
  if (!response.type.empty()) fields.push_back({"Content-Type", std::string(response.type)});
  if (response.status == 401) fields.push_back({"WWW-Authenticate", "Bearer"});
  if (response.status == 429 || response.status == 503) fields.push_back({"Retry-After", "1"});
  if (!response.is_streamed && response.status != 204)
    fields.push_back({"Content-Length", std::to_string(response.body.length.bytes)});
  if (!keeps_alive) fields.push_back({"Connection", "close"});
  return fmt::format(
      "HTTP/1.1 {} {}\r\nDate: {}\r\nCache-Control: no-store\r\n"
      "X-Content-Type-Options: nosniff\r\nCross-Origin-Resource-Policy: same-origin\r\n{}\r\n",
      response.status,
      response.phrase.empty() ? status_numbered(response.status).phrase : response.phrase,
      date_now(), net::field_lines(fields));
}

}  // namespace policyc::gateway
