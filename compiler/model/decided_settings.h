// Every setting of a policy in one form, whatever its type. Assertions, `final`, snapshots and the
// list of what a ceiling leaves free work on this, so a new row of the table needs no code there.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/model/origin.h"

namespace policyc::compiler {

enum class Block : std::uint8_t {
  policy,
  process,
  run,  // the braces after a `run` rule
  filesystem,
  scratch,
  syscalls,
  limits,
  input,
  output,
  secret,
  network,
  allow,  // the braces after an `allow` of a network block
  fetch,
  packages,
  layer,
  verify,
  approval,
  session,
  test,  // beside a policy, and no part of it
};

struct SettingInfo;

// A setting's checked value, in a form that is equal exactly when the meaning is.
struct SettingValue {
  std::uint64_t number = 0;  // a quantity, a boolean, a range's start, an errno or a choice's index
  std::uint64_t most = 0;    // a range's end
  std::vector<std::string> words{};  // text, choices, patterns, names or a file's text
  bool operator==(const SettingValue&) const = default;
};

struct SettingKey {
  Block block;
  std::string owner;  // the block's name, or a scratch folder's path
  std::string name;   // "memory", or "env PATH" for a keyed setting
  auto operator<=>(const SettingKey&) const = default;
};

struct DecidedSetting {
  const SettingInfo* info = nullptr;
  std::optional<SettingValue> value{};  // a frozen file is given by its digest
  Origin origin{};
  bool equals_default = false;
  std::optional<Setting<SettingValue>> final_bound{};  // the strictest `final` line
};

using DecidedSettings = std::map<SettingKey, DecidedSetting>;

// As an assertion names it: "boundary", "limits.memory", "input.data.size", "process.env.PATH".
std::string dotted_name(const SettingKey& key);
// As a policy would write it, or "none".
std::string value_text(const SettingInfo& setting, const std::optional<SettingValue>& value);
std::string list_literal(const std::vector<std::string>& texts);
// With a digest in place of a frozen file's text.
SettingValue as_decided(const SettingInfo& setting, SettingValue value);

// Can `<` compare its values?
bool is_ordered(const SettingInfo& setting);
// Where neither of two values plainly grants less, only the same value passes.
bool is_no_wider(const SettingInfo& setting, const SettingValue& value, const SettingValue& bound);

}  // namespace policyc::compiler
