// ECMA-262 regular expressions, matched by RE2 in time linear in the text.
#pragma once

#include <cstddef>
#include <memory>
#include <string_view>

#include "runtime/base/result.h"

namespace re2 {
class RE2;
}

namespace policyc {

class Regex {
 public:
  // Refuses what RE2 cannot match as ECMA-262 would, such as look-around and back-references.
  static Result<Regex> compile(std::string_view pattern);

  [[nodiscard]] bool occurs_in(std::string_view text) const;
  [[nodiscard]] std::size_t instruction_count() const;

 private:
  std::shared_ptr<const re2::RE2> program_;
};

// Is the text an ECMA-262 regular expression? Unlike `Regex`, this takes what cannot be matched in
// linear time, and builds nothing from the text. The names of groups and of Unicode properties, and
// the order within a range, are not checked.
bool is_regex(std::string_view text);

}  // namespace policyc
