// What a job may be started as: its program, arguments, code and environment.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/model/origin.h"
#include "runtime/format/bundle.h"

namespace policyc::compiler {

struct RunRule {
  std::string value;  // an absolute pattern
  Origin origin;
  std::optional<AllowedArguments> arguments{};  // without them, any

  [[nodiscard]] AllowedArguments allowed() const {
    return arguments.value_or(AllowedArguments{.has_rest = true});
  }
};

struct ProcessBlock {
  std::vector<RunRule> run;  // alternatives
  std::map<std::string, Setting<std::string>> environment;
  Setting<Size> stdin_limit;
  Setting<std::string> workdir;
  Setting<std::vector<FrozenFile>> code{};  // sorted by name; if empty, a request brings its own
  std::map<std::string, std::string> code_sources{};  // by name in /code: the file that was read
};

// As a bundle holds them.
ProcessRules process_rules_of(const ProcessBlock& process);

}  // namespace policyc::compiler
