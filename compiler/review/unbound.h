// What a ceiling leaves free.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"

namespace policyc::compiler {

struct Unbound {
  std::string subject;  // "limits.memory", "inputs"
  std::string freedom;  // what a policy within the ceiling may do
  std::optional<SettingKey> setting{};
};

std::vector<Unbound> find_unbound(const Policy& ceiling);

// Whether only an assertion could bound this setting, in a ceiling that is not strict.
bool is_left_open(const Policy& ceiling, const SettingKey& key, const DecidedSetting& decided);

}  // namespace policyc::compiler
