// What a policy states about itself, or a ceiling about every policy within it.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "compiler/model/decided_settings.h"
#include "compiler/model/network.h"
#include "compiler/model/origin.h"
#include "compiler/model/syscall_rules.h"
#include "runtime/format/mount_table.h"

namespace policyc::compiler {

struct SyscallAssertion {
  bool always = false;  // otherwise never
  CallSet calls;
  Origin origin;
};

// `assert never read "/etc/*"`. It also covers what is beneath each path that matches.
struct PathAssertion {
  Access access = Access::read;
  std::vector<std::string> patterns;
  Origin origin;
};

// `assert limits.memory <= 1GiB`, `assert output.type in [json, csv]`
struct SettingAssertion {
  enum class Scope : std::uint8_t {
    one,    // the setting that `key` names
    every,  // that setting of each block of its kind
    sum,    // `inputs.size` or `outputs.total`
  };
  std::string subject;  // as written
  const SettingInfo* setting = nullptr;
  SettingKey key{};
  Scope scope = Scope::one;
  std::optional<Comparison> comparison{};  // none for `in`, which may have several values
  std::vector<std::optional<SettingValue>> values{};
  Origin origin{};
};

struct SecretAssertion {
  std::vector<std::string> names;  // with none, every secret
  Origin origin;
};

struct GuardedAssertion;

struct Assertions {
  std::vector<SyscallAssertion> syscalls{};
  std::vector<PathAssertion> paths{};
  std::vector<PathAssertion> always_paths{};  // their patterns have no wildcard
  std::vector<SettingAssertion> settings{};
  std::vector<RequestAssertion> requests{};
  std::vector<Origin> never_network{};
  std::vector<SecretAssertion> secrets{};
  std::vector<GuardedAssertion> guarded;
};

// `assert never network if read "/srv/hr/**"` says that one of two things holds: `never read
// "/srv/hr/**"`, which is `unless`, or `never network`. Each of the two is a single assertion.
struct GuardedAssertion {
  Assertions claim;
  Assertions unless;
  std::string guard_text;  // as written after `if`
  Origin origin;
};

// As a policy writes it, without `assert`.
std::string to_string(const SettingAssertion& assertion);
bool holds(const SettingAssertion& assertion, const std::optional<SettingValue>& value);
void for_each_origin(Assertions& assertions, const std::function<void(Origin&)>& visit);

}  // namespace policyc::compiler
