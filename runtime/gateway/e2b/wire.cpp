#include "runtime/gateway/e2b/wire.h"

#include <algorithm>
#include <array>

#include "runtime/base/text.h"
#include "runtime/rules/network/url_path.h"

namespace policyc::gateway::e2b {
namespace {

struct Spelling {
  unsigned status;
  std::string_view code;  // Connect's
};

// In the order of `Cause`.
constexpr std::array<Spelling, 14> spellings{{{400, "invalid_argument"},
                                              {401, "unauthenticated"},
                                              {403, "permission_denied"},
                                              {404, "not_found"},
                                              {409, "already_exists"},
                                              {409, "failed_precondition"},
                                              {413, "out_of_range"},
                                              {507, "out_of_range"},
                                              {429, "resource_exhausted"},
                                              {504, "deadline_exceeded"},
                                              {502, "unavailable"},
                                              {503, "resource_exhausted"},
                                              {501, "unimplemented"},
                                              {500, "internal"}}};

constexpr std::size_t frame_header_size = 5;
constexpr char end_of_stream = 2;
constexpr CodePoint replacement{0xfffd, 1};

std::string framed(char flags, const Json& message) {
  const std::string text = canonical_json(message);
  std::string frame(1, flags);
  for (const unsigned shift : {24U, 16U, 8U, 0U}) frame += static_cast<char>(text.size() >> shift);
  return frame + text;
}

Cause cause_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::invalid:
      return Cause::invalid;
    case Outcome::forbidden:
      return Cause::forbidden;
    case Outcome::not_found:
      return Cause::not_found;
    case Outcome::conflict:
      return Cause::conflict;
    case Outcome::too_large:
      return Cause::too_large;
    case Outcome::rate_limited:
      return Cause::rate_limited;
    case Outcome::busy:
    case Outcome::stopping:
      return Cause::busy;
    default:
      return Cause::failed;
  }
}

}  // namespace

Refusal refusal_of(const Reply& reply) {
  return {cause_of(reply.outcome), *reply.body.find("error")->find("message")->if_string(), false,
          reply.detour};
}

Answer json_answer(const Json& body, unsigned status) {
  return {.status = status, .body = canonical_json(body)};
}

Answer empty_answer() { return {.status = 204, .type = ""}; }

Answer answer_of(const Refusal& refusal, Dialect dialect) {
  const auto [status, code] = spellings.at(std::to_underlying(refusal.cause));
  const std::string message = printable(shortened(refusal.message, 2000));
  const Json error = Json::Object{{"code", dialect == Dialect::rest ? Json(status) : Json(code)},
                                  {"message", message}};
  if (dialect == Dialect::rpc_stream) return rpc_stream_end(Json::Object{{"error", error}});
  Answer answer = dialect == Dialect::cells ? Answer{status, "text/plain; charset=utf-8", message}
                                            : json_answer(error, status);
  // Of most errors, the SDK for cells shows only the status line.
  answer.phrase = dialect == Dialect::cells ? message.substr(0, 300) : "Refused";
  std::ranges::replace_if(
      answer.phrase, [](char letter) { return letter < ' ' || letter > '~'; }, '?');
  answer.is_cut = true;
  answer.has_wrong_token = refusal.has_wrong_token;
  return answer;
}

std::string rpc_frame(const Json& message) { return framed(0, message); }

Answer rpc_stream_end(const Json& last) {
  return {.type = rpc_stream_type, .body = framed(end_of_stream, last)};
}

Result<std::string_view> unframed(std::string_view body) {
  std::size_t length = 0;
  for (const char byte : body.substr(0, frame_header_size))
    length = (length << 8U) | static_cast<unsigned char>(byte);
  if (body.size() < frame_header_size || body[0] != 0 || length != body.size() - frame_header_size)
    return fail("the body must be one frame, uncompressed");
  return body.substr(frame_header_size);
}

std::string ascii_literal(std::string_view text) {
  std::string literal = "\"";
  while (!text.empty()) {
    const auto [value, length] = decode_utf8(text).value_or(replacement);
    text.remove_prefix(length);
    const auto number = static_cast<std::uint32_t>(value);
    if (number > 0xffff) {
      literal +=
          fmt::format("\\u{:04x}\\u{:04x}", 0xd7c0 + (number >> 10U), 0xdc00 + (number & 0x3ffU));
    } else if (value < ' ' || value > '~' || value == '"' || value == '\\') {
      literal += fmt::format("\\u{:04x}", number);
    } else {
      literal += static_cast<char>(value);
    }
  }
  return literal + '"';
}

std::string as_unicode(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const auto [value, length] = decode_utf8(text).value_or(replacement);
    append_utf8(valid, value);
    text.remove_prefix(length);
  }
  return valid;
}

std::map<std::string, std::string> parse_query(std::string_view query) {
  std::string spaced(query);
  std::ranges::replace(spaced, '+', ' ');
  std::map<std::string, std::string> values;
  for (const std::string_view pair : split(spaced, '&')) {
    if (pair.empty()) continue;
    const std::string_view name = pair.substr(0, pair.find('='));
    const auto [entry, is_new] = values.try_emplace(percent_decoded(name));
    entry->second +=
        (is_new ? "" : ",") + percent_decoded(pair.substr(std::min(name.size() + 1, pair.size())));
  }
  return values;
}

}  // namespace policyc::gateway::e2b
