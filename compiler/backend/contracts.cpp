#include "compiler/backend/contracts.h"

#include <algorithm>
#include <set>

namespace policyc::compiler {

ProcessRules generate_process_rules(const ProcessBlock& process) {
  std::set<std::string> programs;
  for (const auto& program : process.run) programs.insert(program.value);
  ProcessRules rules{.run = {programs.begin(), programs.end()},
                     .stdin_limit = process.stdin_limit.value,
                     .workdir = process.workdir.value};
  for (const auto& [name, setting] : process.environment) rules.environment[name] = setting.value;
  return rules;
}

Limits generate_limits(const LimitsBlock& limits) {
  return {.memory = limits.memory.value,
          .processes = limits.processes.value,
          .cpu_millicores = limits.cpu_millicores.value,
          .open_files = limits.open_files.value,
          .code = limits.code.value,
          .time = limits.time.value,
          .cpu_time = limits.cpu_time.value,
          .grace = limits.grace.value,
          .log = limits.log.value};
}

std::vector<InputContract> generate_input_contracts(const std::vector<InputBlock>& inputs) {
  std::vector<InputContract> contracts;
  contracts.reserve(inputs.size());
  for (const InputBlock& input : inputs) {
    contracts.push_back({.name = input.name,
                         .files = input.files.value,
                         .count = input.count.value,
                         .size = input.size.value,
                         .executable = input.executable.value,
                         .writable = input.writable.value,
                         .rule = input.origin.location});
  }
  return contracts;
}

std::vector<OutputContract> generate_output_contracts(const std::vector<OutputBlock>& outputs) {
  std::vector<OutputContract> contracts;
  contracts.reserve(outputs.size());
  for (const OutputBlock& output : outputs) {
    contracts.push_back({.name = output.name,
                         .paths = output.paths.value,
                         .types = output.types.value,
                         .schema = output.schema.value,
                         .count = output.count.value,
                         .size = output.size.value,
                         .total = output.total.value,
                         .when = output.when.value,
                         .rule = output.origin.location,
                         .permits = output.permits.value,
                         .scan = output.scan.value});
    if (std::ranges::any_of(output.types.value, is_archive)) {
      contracts.back().archive = {output.entries.value, output.expanded.value, output.depth.value};
    }
  }
  return contracts;
}

ApprovalRule generate_approval_rule(const ApprovalBlock& approval) {
  ApprovalRule rule{.valid = approval.valid.value};
  for (const auto& [role, count] : approval.require) rule.require[role] = count.value;
  return rule;
}

std::vector<Postcondition> generate_postconditions(const std::vector<Expectation>& expectations) {
  std::vector<Postcondition> conditions;
  conditions.reserve(expectations.size());
  for (const Expectation& expectation : expectations) {
    conditions.push_back({.text = expectation.text,
                          .rule = expectation.origin.location,
                          .reason = expectation.origin.reason,
                          .test = expectation.test});
  }
  return conditions;
}

}  // namespace policyc::compiler
