#include <algorithm>

#include "runtime/gateway/mcp/messages.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

constexpr Size longest = {512};

Json id_in(const Json& message) {
  const Json* id = message.find("id");
  return id != nullptr ? *id : Json();
}

void require_sound_reading(const mcp::Line& line) {
  require(line.text.size() <= longest.bytes, "a line is bounded");
  const auto message = mcp::read_message(line, longest);
  if (!message) {
    const std::string answer = canonical_json(message.error());
    require(!answer.contains('\n') && parse_json(answer), "a refusal is one line of JSON");
    return;
  }
  if (message->id.is_null()) return;
  if (const auto outline = parse_json(line.outline.text()))
    require(id_in(*outline) == message->id, "the outline has the request's id");
  else
    require(false, "a request's outline is JSON");
  const auto answer = parse_json(canonical_json(mcp::answer_at_once(*message)));
  require(answer && id_in(*answer) == message->id, "an answer has the request's id");
}

}  // namespace

void fuzz(std::string_view input) {
  const auto lines = mcp::LineSplitter(longest).add(input);
  std::ranges::for_each(lines, require_sound_reading);

  mcp::LineSplitter bytewise(longest);
  std::size_t count = 0;
  for (const char byte : input) {
    for (const mcp::Line& line : bytewise.add({&byte, 1})) {
      const mcp::Line& whole = lines.at(count++);
      require(line.text == whole.text && line.outline.text() == whole.outline.text(),
              "how the input arrives makes no difference");
    }
  }
  require(count == lines.size(), "no line is lost");
}

}  // namespace policyc
