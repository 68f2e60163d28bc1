#include "compiler/learn/library.h"

#include <algorithm>
#include <map>

#include "compiler/check/load.h"
#include "compiler/check/modules.h"
#include "compiler/syntax/parse.h"

namespace policyc::compiler {
namespace {

SyntaxTree declarations(const StandardModule& module, std::string_view keyword) {
  Diagnostics ignored;
  SyntaxTree tree = parse_policy_text(module.text, SourceId{1}, ignored).value_or(SyntaxTree{});
  std::erase_if(tree, [&](const Statement& statement) {
    return statement.keyword.text != keyword || statement.arguments.empty();
  });
  return tree;
}

// Nothing if the profile has a parameter without a default.
std::optional<Policy> meaning_of(const Addition& use) {
  const auto reader = [&](const WantedFile& /*wanted*/) -> Result<std::string> {
    return fmt::format("import std.{}\npolicy p {{ purpose = \"p\"; {} }}\n", use.module, use.line);
  };
  auto loaded = load_policy("profile.policy", reader);
  return loaded ? std::move(loaded->policy) : std::nullopt;
}

bool makes_folder_executable(const StatedReason& stated) {
  return stated.text.starts_with("executable ");
}

bool is_modest(const Policy& policy) {
  const auto is_modest_rule = [](const StatedReason& stated) {
    return stated.text.starts_with("deny ") || stated.text.starts_with("kill ") ||
           stated.text.starts_with("hide ") || stated.text.starts_with("assert ") ||
           makes_folder_executable(stated);
  };
  return policy.networks.empty() && policy.fetches.empty() && policy.secrets.empty() &&
         policy.inputs.empty() && policy.outputs.empty() &&
         std::ranges::all_of(policy.reasons, is_modest_rule);
}

std::size_t breadth_of(const Policy& policy) {
  std::size_t breadth =
      policy.paths.size() + policy.process.run.size() + policy.process.environment.size();
  for (const SyscallRule& rule : policy.syscalls.rules) {
    if (rule.effect == Effect::allow) breadth += rule.calls[host_architecture()].size();
  }
  return breadth;
}

void apply_group(const std::string& name, const std::vector<Expression>& members,
                 Additions& additions) {
  const auto is_member = [&](const Addition& addition) {
    return addition.section == Section::syscalls &&
           std::ranges::any_of(members, [&](const Expression& member) {
             return addition.line == "allow " + member.text;
           });
  };
  const auto needed = static_cast<std::size_t>(std::ranges::count_if(additions, is_member));
  if (needed < 2 || 3 * needed < members.size()) return;
  std::erase_if(additions, is_member);
  additions.push_back({Section::syscalls, "allow syscalls." + name, "", "syscalls"});
}

}  // namespace

Additions profiles_for(const std::string& program) {
  using Ranking = std::multimap<std::pair<std::ptrdiff_t, std::size_t>, Addition>;
  Ranking fitting;
  Ranking building;  // these let the job run what it writes, which only a compiler needs
  for (const StandardModule& module : standard_modules()) {
    if (module.name == "ceiling") continue;  // these bound policies, and are far too wide for one
    for (const Statement& profile : declarations(module, "profile")) {
      const Addition use{
          .line = fmt::format("use {}.{}", module.name, profile.arguments.front().text),
          .module = std::string(module.name)};
      const auto policy = meaning_of(use);
      if (!policy || !is_modest(*policy)) continue;
      const auto& programs = policy->process.run;
      const auto named = std::ranges::find(programs, program, &RunRule::value);
      if (named == programs.end()) continue;
      const bool builds = std::ranges::any_of(policy->reasons, makes_folder_executable);
      // Many profiles also start a shell. The one that is about a program names it early.
      (builds ? building : fitting)
          .emplace(std::pair{named - programs.begin(), breadth_of(*policy)}, use);
    }
  }
  if (fitting.empty()) fitting = std::move(building);
  Additions uses;
  uses.reserve(fitting.size());
  for (auto& [rank, use] : fitting) uses.push_back(std::move(use));
  return uses;
}

Additions with_syscall_groups(Additions additions) {
  for (const StandardModule& module : standard_modules()) {
    if (module.name != "syscalls") continue;
    for (const Statement& group : declarations(module, "const")) {
      if (group.value) apply_group(group.arguments.front().text, group.value->operands, additions);
    }
  }
  return additions;
}

}  // namespace policyc::compiler
