// A value, checked against a row of the table of settings.
#pragma once

#include "compiler/check/checker.h"
#include "compiler/model/settings.h"

namespace policyc::compiler {

std::optional<SettingValue> check_setting(Checker& checker, const Scope& scope,
                                          const SettingInfo& setting, const Value& value);
// Of the setting's type, but not held to its range.
std::optional<Integer> as_quantity(Checker& checker, const Scope& scope, const SettingInfo& setting,
                                   const Value& value);
// Of a setting whose presence is `defaulted`.
SettingValue default_of(Checker& checker, const SettingInfo& setting);

}  // namespace policyc::compiler
