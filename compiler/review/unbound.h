// What a ceiling leaves free, and what a change to a ceiling lets in.
#pragma once

#include <string>
#include <vector>

#include "compiler/model/policy.h"
#include "compiler/review/change.h"

namespace policyc::compiler {

struct Unbound {
  std::string subject;  // "limits.memory", "inputs"
  std::string freedom;  // what a policy within the ceiling may do
  std::optional<SettingKey> setting{};
};

std::vector<Unbound> find_unbound(const Policy& ceiling);

// What `after` admits and `before` did not, beyond the widenings between them as policies.
Changes find_lifts(const Policy& before, const Policy& after);

}  // namespace policyc::compiler
