// Statements that `learn` proposes, and a policy's text with them in it.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/json.h"
#include "runtime/base/result.h"

namespace policyc::compiler {

// In the order in which they are written.
enum class Section : std::uint8_t {
  use,
  process,
  filesystem,
  syscalls,
  input,
  output,
  network,
  limits
};

struct Addition {
  Section section = Section::use;
  std::string line;      // one statement; a block may span lines
  std::string key{};     // a later addition with the same key replaces this one
  std::string module{};  // of the standard library, which the line needs imported
  bool may_be_needless = false;
};
using Additions = std::vector<Addition>;

// Something that the job tried, and that only its author may grant.
struct Withheld {
  std::string what;
  std::string why;
  std::string line{};  // to add by hand; empty if no line would do
  bool operator==(const Withheld&) const = default;
};

struct Needs {
  Additions additions;
  std::vector<Withheld> withheld;
};

// Can this text of a job's stand in a policy and mean only itself?
bool is_nameable(std::string_view text);
// A block's name made from any text.
std::string name_from(std::string_view text);
// The addition inside its block, on one line.
std::string by_hand(const Addition& addition, bool with_reason = false);

// The lines for the end of a policy's body.
std::string render_additions(const Additions& additions, std::string_view indent);
// The `import` lines that `saved` lacks.
std::string missing_imports(std::string_view saved, const Additions& additions);
// Only inserts: every byte of `saved` stays, and new lines end as its own do.
Result<std::string> with_additions(std::string_view saved, const Additions& additions);

}  // namespace policyc::compiler
