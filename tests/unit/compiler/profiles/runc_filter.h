// The filter that Docker and runc make of a profile with libseccomp. It shares no code with import.
#pragma once

#include <seccomp.h>
#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/profiles/profile.h"
#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc::compiler {

using Node = nlohmann::json;

inline Node member(const Node& object, const char* key, const Node& otherwise = Node::array()) {
  return object.is_object() && object.contains(key) && !object[key].is_null() ? object[key]
                                                                              : otherwise;
}

inline std::uint32_t code_of(const Node& action, const Node& error_number) {
  const std::map<std::string, std::uint32_t> codes{
      {"SCMP_ACT_ALLOW", SCMP_ACT_ALLOW},
      {"SCMP_ACT_LOG", SCMP_ACT_LOG},
      {"SCMP_ACT_KILL_PROCESS", SCMP_ACT_KILL_PROCESS},
      {"SCMP_ACT_ERRNO", SCMP_ACT_ERRNO(error_number.get<std::uint32_t>())}};
  return codes.at(action.get<std::string>());
}

inline bool docker_keeps(const Node& entry, const Container& container) {
  const auto count = [&](const char* side, const char* key, const std::vector<std::string>& held) {
    std::size_t found = 0;
    for (const Node& item : member(member(entry, side), key)) {
      found += static_cast<std::size_t>(std::ranges::count(held, item.get<std::string>()));
    }
    return found;
  };
  const std::string arch = container.architecture == Architecture::x86_64 ? "amd64" : "arm64";
  const Node includes = member(entry, "includes");
  return count("excludes", "caps", container.capabilities) + count("excludes", "arches", {arch}) ==
             0 &&
         count("includes", "caps", container.capabilities) == member(includes, "caps").size() &&
         (member(includes, "arches").empty() || count("includes", "arches", {arch}) != 0);
}

inline std::vector<std::vector<scmp_arg_cmp>> runc_rules(const Node& entry) {
  const std::map<std::string, scmp_compare> operators{{"SCMP_CMP_EQ", SCMP_CMP_EQ},
                                                      {"SCMP_CMP_NE", SCMP_CMP_NE},
                                                      {"SCMP_CMP_LT", SCMP_CMP_LT},
                                                      {"SCMP_CMP_LE", SCMP_CMP_LE},
                                                      {"SCMP_CMP_GT", SCMP_CMP_GT},
                                                      {"SCMP_CMP_GE", SCMP_CMP_GE},
                                                      {"SCMP_CMP_MASKED_EQ", SCMP_CMP_MASKED_EQ}};
  std::vector<scmp_arg_cmp> together;
  std::vector<std::vector<scmp_arg_cmp>> apart;
  std::set<unsigned> indexes;
  for (const Node& test : member(entry, "args")) {
    together.push_back({test["index"].get<unsigned>(), operators.at(test["op"].get<std::string>()),
                        test["value"].get<std::uint64_t>(),
                        member(test, "valueTwo", 0).get<std::uint64_t>()});
    apart.push_back({together.back()});
    indexes.insert(together.back().arg);
  }
  if (indexes.size() < together.size()) return apart;
  return {together};
}

struct RuncFilter {
  BpfProgram program;
  std::set<std::string> refused;  // calls with a rule that libseccomp did not take
  // For each call that the profile names, the values that it tests at each position.
  std::map<std::string, std::array<std::set<std::uint64_t>, 6>> tested;
};

inline RuncFilter runc_filter(const std::string& text, const Container& container) {
  const Node profile = Node::parse(text);
  const std::uint32_t by_default =
      code_of(profile["defaultAction"], member(profile, "defaultErrnoRet", EPERM));
  const std::unique_ptr<void, void (*)(void*)> context(seccomp_init(by_default), seccomp_release);
  if (container.architecture != host_architecture()) {
    REQUIRE(seccomp_arch_add(context.get(), audit_value(container.architecture)) == 0);
    REQUIRE(seccomp_arch_remove(context.get(), SCMP_ARCH_NATIVE) == 0);
  }
  RuncFilter filter;
  for (const Node& entry : member(profile, "syscalls")) {
    const std::uint32_t code = code_of(entry["action"], member(entry, "errnoRet", EPERM));
    const bool is_added = code != by_default && docker_keeps(entry, container);
    const auto rules = runc_rules(entry);
    for (const Node& named : member(entry, "names", Node::array({member(entry, "name")}))) {
      const auto name = named.get<std::string>();
      const int number = seccomp_syscall_resolve_name(name.c_str());
      if (number == __NR_SCMP_ERROR) continue;
      auto& tested = filter.tested[name];
      for (const auto& tests : rules) {
        for (const scmp_arg_cmp& test : tests)
          tested[test.arg].insert({test.datum_a, test.datum_b});
        if (is_added &&
            seccomp_rule_add_array(context.get(), code, number, static_cast<unsigned>(tests.size()),
                                   tests.data()) != 0) {
          filter.refused.insert(name);
        }
      }
    }
  }
  const Fd memory(memfd_create("filter", MFD_CLOEXEC));
  REQUIRE(seccomp_export_bpf(context.get(), memory.get()) == 0);
  filter.program = must(decode_bpf(must(read_file(descriptor_path(memory.get()), mebibytes(1)))));
  return filter;
}

}  // namespace policyc::compiler
