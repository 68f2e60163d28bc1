// The size and speed of the filter for a real profile: Podman's, on x86_64 with no capabilities.
#include <algorithm>
#include <cerrno>

#include "compiler/backend/seccomp/seccomp.h"
#include "runtime/format/json.h"
#include "runtime/support/file.h"
#include "tests/unit/compiler/model/sample_rules.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

Json::Array list_in(const Json* object, std::string_view key) {
  const Json* member = object != nullptr ? object->find(key) : nullptr;
  return member != nullptr && member->if_array() != nullptr ? *member->if_array() : Json::Array{};
}

std::uint32_t number_in(const Json& object, std::string_view key) {
  return static_cast<std::uint32_t>(*object.find(key)->if_integer());
}

bool applies(const Json& entry) {
  const Json::Array architectures = list_in(entry.find("includes"), "arches");
  return list_in(entry.find("includes"), "caps").empty() &&
         (architectures.empty() ||
          std::count(architectures.begin(), architectures.end(), Json("amd64")) != 0);
}

// The profile tests only 32-bit arguments, and only for equality.
void add_entry(SyscallRules& rules, const Json& entry) {
  Condition condition;
  for (const Json& test : list_in(&entry, "args")) {
    const bool is_equal = *test.find("op") == Json("SCMP_CMP_EQ");
    condition.operands.push_back(argument_is(static_cast<std::uint8_t>(number_in(test, "index")),
                                             is_equal ? Comparison::equal : Comparison::not_equal,
                                             number_in(test, "value")));
  }
  const bool allows = *entry.find("action") == Json("SCMP_ACT_ALLOW");
  for (const Json& name : list_in(&entry, "names")) {
    SyscallRule& rule =
        add_rule(rules, allows ? Effect::allow : Effect::deny, {*name.if_string()}, condition);
    if (!allows) rule.error_number = number_in(entry, "errnoRet");
  }
}

TEST_CASE("the containers profile takes at most 90 instructions, and runs at most 9 on average") {
  const auto path = shared_data("seccomp-profiles/containers-common.json");
  if (!path) return;
  const Json profile = must(parse_json(must(read_file(*path, mebibytes(1)))));
  SyscallRules rules{.default_action = {.value = {Effect::deny, ENOSYS}}};
  for (const Json& entry : list_in(&profile, "syscalls")) {
    if (applies(entry)) add_entry(rules, entry);
  }
  REQUIRE(rules.rules.size() > 300);

  const BpfProgram program = must(generate_filter(rules, Architecture::x86_64));
  std::size_t executed = 0;
  for (std::uint32_t number = 0; number <= 460; ++number) {
    executed +=
        must(run_bpf(program, {audit_value(Architecture::x86_64), SyscallNumber{number}})).executed;
  }
  CHECK(program.size() <= 90);
  CHECK(static_cast<double>(executed) / 461 <= 9.0);
}

}  // namespace
}  // namespace policyc
