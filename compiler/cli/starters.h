// The first policies that `policyc init` writes.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace policyc::compiler {

struct Starter {
  std::string_view runtime;
  std::string_view profile;      // "module.profile"
  std::string_view alternative;  // what another `use` line is for
  std::string_view other_use;
  std::string_view hello;  // a command for a shell, which prints "hello"
};

std::span<const Starter> starters();
std::string starter_policy(const Starter& starter);

}  // namespace policyc::compiler
