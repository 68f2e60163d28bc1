#include "runtime/rules/schema/regex_syntax.h"

#include <re2/re2.h>

#include <string>
#include <vector>

namespace policyc {

bool is_regex(std::string_view text) {
  // Any sign may be escaped, as it may without the flag `u`.
  static const std::string escape =
      R"(\\(?:[^[:alpha:]]|[bdDsSwWfnrtv]|c[[:alpha:]]|x[[:xdigit:]]{2}|u[[:xdigit:]]{4})"
      R"(|u\{[[:xdigit:]]+\}|[pP]\{[\w=]+\}|k<[\pL\pN_$]+>))";
  static const RE2 assertion(R"([|^$]|\\[bB])");
  static const RE2 look_behind(R"(\(\?<[=!])");
  static const RE2 opening(R"(\((?:\?[:=!]|\?<[\pL_$][\pL\pN_$]*>)?)");
  static const RE2 repetition(R"((?:[*+?]|\{\d+(?:,\d*)?\})\??)");
  static const RE2 atom(R"([^\\\[()]|)" + escape + R"(|\[(?:[^\\\]]|)" + escape + R"()*\])");

  re2::StringPiece rest(text.data(), text.size());
  std::vector<bool> open_groups;  // whether each may be repeated
  bool may_repeat = false;
  while (!rest.empty()) {
    if (RE2::Consume(&rest, repetition)) {
      if (!may_repeat) return false;
      may_repeat = false;
    } else if (rest[0] == '(') {
      open_groups.push_back(!RE2::Consume(&rest, look_behind) && RE2::Consume(&rest, opening));
      may_repeat = false;
    } else if (rest[0] == ')' && !open_groups.empty()) {
      rest.remove_prefix(1);
      may_repeat = open_groups.back();
      open_groups.pop_back();
    } else {
      may_repeat = !RE2::Consume(&rest, assertion);
      if (may_repeat && !RE2::Consume(&rest, atom)) return false;
    }
  }
  return open_groups.empty();
}

}  // namespace policyc
