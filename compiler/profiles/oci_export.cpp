#include "compiler/profiles/oci_export.h"

#include <algorithm>
#include <map>

#include "compiler/model/evaluate.h"
#include "compiler/profiles/regions.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// What runc calls between loading the filter and starting the program.
constexpr std::string_view runc_always_calls =
    "close execve fstatfs futex getdents64 getpid openat rt_sigreturn write";
// Without noNewPrivileges it loads the filter earlier, before it gives up its privileges.
constexpr std::string_view runc_calls_when_early = "capget capset prctl setgid setgroups setuid";

struct ExportedCall {
  const Syscall* call;
  std::vector<Region> regions;  // never empty

  [[nodiscard]] bool is_unconditional() const { return regions.front().mask == SyscallArguments{}; }
};

// libseccomp 2.5.4 ends at Linux 6.7.
bool is_recent(const Syscall& call) {
  return call.number > SyscallNumber{456} || call.name == "uretprobe" || call.name == "uprobe";
}

// libseccomp loads, masks and compares each half of an argument. The rules of a call share the
// test of an upper half that none of them looks at, if it comes first.
std::size_t estimated_instructions(const ExportedCall& exported) {
  std::size_t count = exported.is_unconditional() ? 2 : 6;
  for (const Region& region : exported.regions) {
    bool is_first = true;
    for (const std::uint64_t mask : region.mask) {
      if (mask == 0) continue;
      count += is_first && mask <= low_bits(32) ? 4 : 7;
      is_first = false;
    }
  }
  return count;
}

Result<std::vector<ExportedCall>> exported_calls(const SyscallRules& rules,
                                                 Architecture architecture) {
  std::vector<ExportedCall> calls;
  std::size_t instructions = 0;
  for (const auto& [number, call_rules] : rules_by_call(rules, architecture)) {
    const Syscall* call = find_syscall(architecture, number);
    const std::string context =
        fmt::format("an OCI profile cannot express the conditions on `{}`", call->name);
    auto regions = TRY(within(context, disjoint_regions(call_rules, rules.default_action.value)));
    if (regions.empty()) continue;
    calls.push_back({call, std::move(regions)});
    instructions += estimated_instructions(calls.back());
    if (instructions > kernel_instruction_limit) {
      return fail("{}: with them, libseccomp's filter may pass the limit of {} instructions",
                  context, kernel_instruction_limit);
    }
  }
  std::ranges::sort(calls, {}, [](const ExportedCall& each) { return each.call->name; });
  return calls;
}

std::string action_members(Action action, std::string_view action_key, std::string_view errno_key,
                           std::string_view indent) {
  constexpr std::string_view names[] = {"LOG", "ALLOW", "ERRNO", "KILL_PROCESS"};
  std::string text = fmt::format(R"({}"{}": "SCMP_ACT_{}")", indent, action_key,
                                 names[static_cast<std::size_t>(action.effect)]);
  if (action.effect != Effect::deny) return text;
  return fmt::format("{},\n{}\"{}\": {}", text, indent, errno_key, action.error_number);
}

std::string list_text(const std::vector<std::string>& items, std::string_view indent) {
  if (items.empty()) return "[]";
  return fmt::format("[\n{0}  {1}\n{0}]", indent, join(items, fmt::format(",\n{}  ", indent)));
}

std::string test_text(std::size_t index, std::uint64_t mask, std::uint64_t value) {
  if (mask == ~0ULL) {
    return fmt::format(R"({{"index": {}, "value": {}, "op": "SCMP_CMP_EQ"}})", index, value);
  }
  return fmt::format(R"({{"index": {}, "value": {}, "valueTwo": {}, "op": "SCMP_CMP_MASKED_EQ"}})",
                     index, mask, value);
}

std::string entry_text(const std::vector<std::string>& names, const Region& region) {
  constexpr std::string_view indent = "      ";
  std::vector<std::string> tests;
  for (std::size_t index = 0; index < region.mask.size(); ++index) {
    if (region.mask[index] == 0) continue;
    tests.push_back(test_text(index, region.mask[index], region.value[index]));
  }
  return fmt::format(
      "{{\n{}\"names\": {},\n{}{}\n    }}", indent,
      names.size() == 1 ? "[" + names.front() + "]" : list_text(names, indent),
      action_members(region.action, "action", "errnoRet", indent),
      tests.empty() ? "" : fmt::format(",\n{}\"args\": {}", indent, list_text(tests, indent)));
}

std::string profile_text(const std::vector<ExportedCall>& calls, Action default_action,
                         Architecture architecture) {
  std::map<std::pair<Effect, std::uint32_t>, std::vector<std::string>> unconditional;
  std::vector<std::string> conditional;
  for (const ExportedCall& exported : calls) {
    const std::string name = fmt::format("\"{}\"", exported.call->name);
    for (const Region& region : exported.regions) {
      if (exported.is_unconditional()) {
        unconditional[{region.action.effect, region.action.error_number}].push_back(name);
      } else {
        conditional.push_back(entry_text({name}, region));
      }
    }
  }
  std::vector<std::string> entries;
  entries.reserve(unconditional.size() + conditional.size());
  for (const auto& [action, names] : unconditional) {
    entries.push_back(entry_text(names, {.action = {action.first, action.second}}));
  }
  entries.insert(entries.end(), conditional.begin(), conditional.end());
  return fmt::format("{{\n{},\n  \"architectures\": [\"SCMP_ARCH_{}\"],\n  \"syscalls\": {}\n}}\n",
                     action_members(default_action, "defaultAction", "defaultErrnoRet", "  "),
                     architecture == Architecture::x86_64 ? "X86_64" : "AARCH64",
                     list_text(entries, "  "));
}

std::string refused_among(std::string_view names, const SyscallRules& rules,
                          Architecture architecture) {
  std::vector<std::string> refused;
  for (const std::string_view name : split(names, ' ')) {
    const SyscallData call{audit_value(architecture), find_syscall(architecture, name)->number};
    if (!lets_through(evaluate(rules, architecture, call).action.effect))
      refused.emplace_back(name);
  }
  return join(refused, ", ");
}

std::vector<std::string> warnings_for(const std::vector<ExportedCall>& calls,
                                      const SyscallRules& rules, Architecture architecture) {
  std::vector<std::string> warnings{
      fmt::format("the profile holds the syscall rules alone, and {}",
                  lets_through(rules.default_action.value.effect)
                      ? "lets unknown syscall numbers through"
                      : "runc answers ENOSYS for numbers above the highest that it names, not for "
                        "unknown ones")};
  std::vector<std::string> recent;
  for (const ExportedCall& exported : calls) {
    if (is_recent(*exported.call)) recent.emplace_back(exported.call->name);
  }
  if (!recent.empty()) {
    warnings.push_back("a runtime whose libseccomp ends at Linux 6.7 ignores the rules for " +
                       join(recent, ", "));
  }
  if (const auto refused = refused_among(runc_always_calls, rules, architecture);
      !refused.empty()) {
    warnings.push_back("runc may fail to start, because under the filter it calls " + refused);
  }
  if (const auto refused = refused_among(runc_calls_when_early, rules, architecture);
      !refused.empty()) {
    warnings.push_back("set noNewPrivileges on the container, or runc fails when it calls " +
                       refused);
  }
  return warnings;
}

}  // namespace

Result<OciExport> export_oci_seccomp(const Policy& policy, Architecture architecture) {
  const SyscallRules& rules = policy.syscalls;
  const std::vector<ExportedCall> calls = TRY(exported_calls(rules, architecture));
  return OciExport{profile_text(calls, rules.default_action.value, architecture),
                   warnings_for(calls, rules, architecture)};
}

}  // namespace policyc::compiler
