#include "compiler/model/process.h"

#include <set>

namespace policyc::compiler {

ProcessRules process_rules_of(const ProcessBlock& process) {
  std::set<std::string> programs;
  std::set<CommandRule> commands;
  for (const RunRule& rule : process.run) {
    if (rule.allowed().allows_all()) {
      programs.insert(rule.value);
    } else {
      commands.insert({rule.value, rule.allowed()});
    }
  }
  ProcessRules rules{.run = {programs.begin(), programs.end()},
                     .stdin_limit = process.stdin_limit.value,
                     .workdir = process.workdir.value,
                     .commands = {commands.begin(), commands.end()},
                     .code = process.code.value};
  for (const auto& [name, setting] : process.environment) rules.environment[name] = setting.value;
  return rules;
}

}  // namespace policyc::compiler
