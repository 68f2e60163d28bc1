// Loads policies from memory.
#pragma once

#include <cerrno>
#include <map>
#include <random>
#include <string>

#include "compiler/check/load.h"
#include "runtime/base/text.h"
#include "tests/unit/support.h"

namespace policyc::compiler {

using Files = std::map<std::string, std::string>;

inline LoadedPolicy load_files(const Files& files, const std::string& top = "main.policy") {
  return must(load_policy(top, [&](const WantedFile& wanted) -> Result<std::string> {
    const std::string& path = wanted.path;
    if (!files.contains(path)) return Failure(Error{"no file " + path, ENOENT});
    return files.at(path);
  }));
}

inline std::string policy_text(const std::string& body, const std::string& top = "") {
  return top + "\npolicy p {\npurpose = \"test\"\n" + body + "\n}\n";
}

// The codes reported, between spaces.
inline std::string codes_of(const LoadedPolicy& loaded) {
  std::vector<std::string> codes;
  codes.reserve(loaded.diagnostics.size());
  for (const Diagnostic& diagnostic : loaded.diagnostics)
    codes.emplace_back(name_of(diagnostic.code));
  return join(codes, " ");
}

inline std::string errors_in(const std::string& body, const std::string& top = "") {
  return codes_of(load_files({{"main.policy", policy_text(body, top)}}));
}

inline Policy policy_of(const LoadedPolicy& loaded) {
  REQUIRE(codes_of(loaded) == std::string());
  REQUIRE(loaded.policy);
  return *loaded.policy;
}

inline Policy policy_with(const std::string& body, const std::string& top = "") {
  return policy_of(load_files({{"main.policy", policy_text(body, top)}}));
}

// Each must give a policy or an error.
inline void check_damaged_copies(const std::string& whole) {
  REQUIRE(load_files({{"main.policy", whole}}).policy);
  std::mt19937 random(1);
  for (int round = 0; round < 3000; ++round) {
    std::string text = whole;
    for (int edit = 0; edit <= round % 3; ++edit) {
      text.replace(random() % text.size(), random() % 5,
                   whole.substr(random() % whole.size(), random() % 7));
    }
    const LoadedPolicy loaded = load_files({{"main.policy", text}});
    REQUIRE_MESSAGE(loaded.policy.has_value() == loaded.diagnostics.empty(), text);
  }
}

}  // namespace policyc::compiler
