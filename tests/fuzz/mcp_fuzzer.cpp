#include <algorithm>

#include "runtime/gateway/mcp/messages.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

namespace mcp = gateway::mcp;

constexpr Size longest = {512};

Json id_in(const Json& message) {
  const Json* id = message.find("id");
  return id != nullptr ? *id : Json();
}

const mcp::Version& agreed = *mcp::version_named("2025-03-26");

Json as_received(Json response) {
  const std::string text = mcp::response_text(std::move(response), agreed);
  require(!text.contains('\n'), "a response is one line");
  return required(parse_json(text), "a response is JSON");
}

void require_sound_answer(const std::expected<mcp::Message, Json>& message) {
  if (!message) {
    require(as_received(message.error()).find("id") != nullptr, "a refusal has an id, or null");
  } else if (!message->id.is_null()) {
    require(id_in(as_received(mcp::answer_at_once(*message))) == message->id,
            "an answer has the request's id");
  }
}

void require_sound_reading(const mcp::Line& line) {
  require(line.text.size() <= longest.bytes, "a line is bounded");
  const auto message = mcp::read_message(line, longest, agreed);
  require_sound_answer(message);
  if (!message) return;
  for (const Json& member : message->batch)
    require_sound_answer(mcp::read_batch_member(member, agreed));
  if (message->id.is_null()) return;
  const Json outline = required(parse_json(line.outline.text()), "a request's outline is JSON");
  require(id_in(outline) == message->id, "the outline has the request's id");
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
