#include "runtime/base/text.h"

#include "runtime/inspector/types/scanning.h"
#include "runtime/inspector/types/types.h"

namespace policyc::inspector {

Result<Findings> check_text(std::string_view bytes, const Permits& /*permits*/) {
  Findings findings;
  std::size_t line = 1;
  while (!bytes.empty()) {
    if (bytes[0] >= ' ' && bytes[0] <= '~') {
      bytes.remove_prefix(1);
      continue;
    }
    const std::optional<CodePoint> character = decode_utf8(bytes);
    if (!character) return fail("line {} is not valid UTF-8", line);
    if (character->value == 0) return fail("line {} has a NUL byte", line);
    if (character->value == '\n') ++line;
    const std::string_view spelling = take(bytes, character->length);
    if (findings.empty() && is_control(character->value) && !markup_spaces.contains(spelling)) {
      findings.push_back(
          fmt::format("line {} has the control character {}", line, printable(spelling)));
    }
  }
  return findings;
}

}  // namespace policyc::inspector
