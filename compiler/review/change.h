// One difference in meaning between two policies.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/model/origin.h"

namespace policyc::compiler {

// How one policy treats a change's subject, and the line that decides it.
struct Stance {
  std::string value;
  Origin origin{};
};

// The wording takes no side, so a widening with `before` and `after` swapped reads as a narrowing.
struct Change {
  std::string subject;
  Stance before;
  Stance after;
  std::string example{};  // something that only the wider side accepts
  // Words for `policyc query FILE`, which the wider side allows and the other denies. May be empty.
  std::vector<std::string> query{};
  bool certain = true;  // false if it could be neither shown nor ruled out
  std::string_view domain{};
  std::string remedy{};  // for an error's hint, where "grant less" would not say what to do
  std::vector<std::string> policies{};  // that it is found in, where folders are compared
};

using Changes = std::vector<Change>;

inline void append(Changes& changes, Changes more) {
  std::ranges::move(more, std::back_inserter(changes));
}

}  // namespace policyc::compiler
