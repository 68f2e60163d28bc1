#include "runtime/steps/link/session_link.h"

#include <algorithm>

#include "runtime/base/parts.h"
#include "runtime/base/text.h"
#include "runtime/format/session_fields.h"

namespace policyc::steps {
namespace {

constexpr std::size_t fixed_answer_parts = 8;
// So that adding it to a time cannot overflow.
constexpr Duration longest_patience = std::chrono::days(3650);

Result<std::vector<std::string>> parts_in(std::string_view bytes, std::size_t least) {
  auto parts = split_parts(bytes);
  if (!parts || parts->size() < least) return fail("a message about a session is damaged");
  return std::move(*parts);
}

}  // namespace

std::string encode_call(Patience patience, const std::string& subject) {
  return joined_parts(
      {std::to_string(patience.time.count()), patience.ends_at_output ? "output" : "", subject});
}

Result<std::pair<Patience, std::string>> decode_call(std::string_view bytes) {
  auto parts = TRY(parts_in(bytes, 3));
  const std::uint64_t time =
      std::min<std::uint64_t>(parse_unsigned(parts[0]).value_or(0), longest_patience.count());
  return std::pair{Patience{Duration(time), !parts[1].empty()}, std::move(parts[2])};
}

std::string encode_answer(const StepAnswer& answer) {
  std::string bytes = joined_parts({canonical_json(encode(answer.record)), answer.output,
                                    answer.errors, std::to_string(answer.dropped), answer.exception,
                                    answer.file_size ? std::to_string(*answer.file_size) : "",
                                    answer.note, std::to_string(answer.system_error)});
  for (const auto& [type, content] : answer.results) {
    add_part(bytes, type);
    add_part(bytes, content);
  }
  return bytes;
}

Result<StepAnswer> decode_answer(std::string_view bytes) {
  auto parts = TRY(parts_in(bytes, fixed_answer_parts));
  StepAnswer answer{.record = TRY(decode_text<StepRecord>(parts[0])),
                    .output = std::move(parts[1]),
                    .errors = std::move(parts[2]),
                    .dropped = parse_unsigned(parts[3]).value_or(0),
                    .exception = std::move(parts[4]),
                    .file_size = parse_unsigned(parts[5]),
                    .note = std::move(parts[6]),
                    .system_error = parse_unsigned(parts[7]).value_or(0)};
  for (std::size_t first = fixed_answer_parts; first + 1 < parts.size(); first += 2)
    answer.results.push_back({std::move(parts[first]), std::move(parts[first + 1])});
  return answer;
}

std::string encode_refusal(const Error& error) {
  return static_cast<char>(error.kind) + error.text();
}

Error decode_refusal(std::string_view bytes) {
  if (bytes.empty()) return {"it was refused"};
  return {.message = std::string(bytes.substr(1)), .kind = static_cast<ErrorKind>(bytes[0])};
}

}  // namespace policyc::steps
