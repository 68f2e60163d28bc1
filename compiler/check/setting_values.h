// A value, checked against a row of the table of settings.
#pragma once

#include "compiler/check/checker.h"
#include "compiler/model/settings.h"

namespace policyc::compiler {

// A setting's checked value, in a form that is equal exactly when the meaning is.
struct SettingValue {
  std::uint64_t number = 0;  // a quantity, a boolean, a range's start, an errno or a choice's index
  std::uint64_t most = 0;    // a range's end
  std::vector<std::string> words{};  // text, choices, patterns, names or a file's text
  bool operator==(const SettingValue&) const = default;
};

std::optional<SettingValue> check_setting(Checker& checker, const Scope& scope,
                                          const SettingInfo& setting, const Value& value);
// Of the setting's type, but not held to its range.
std::optional<Integer> as_quantity(Checker& checker, const Scope& scope, const SettingInfo& setting,
                                   const Value& value);
// Of a setting whose presence is `defaulted`.
SettingValue default_of(Checker& checker, const SettingInfo& setting);

}  // namespace policyc::compiler
