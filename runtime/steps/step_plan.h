// What the policy lets a step do, and what the stepper is then told.
#pragma once

#include "runtime/format/bundle.h"
#include "runtime/format/step.h"
#include "runtime/stepper/link/stepper_link.h"

namespace policyc::steps {

struct StepPlan {
  StepKind kind = StepKind::command;
  stepper::TaskSpec task{};  // unless it is a cell, or is about another step or the network
  std::string input{};
  Duration time{};
  Size upload{};
  Size output_limit{};
  std::size_t margin = 0;  // bytes before a read's range that are read only to be searched
  int signal = 0;
  std::vector<std::string> words{};  // for the receipt
};

// A secret may lie across the edge of a range, so with `has_secrets` more is read than was asked
// for. An error has the kind `invalid_proposal` or `forbidden`.
Result<StepPlan> plan_step(const StepAction& action, const Bundle& bundle, bool has_secrets);
// For the context of which `cell` is the first.
stepper::TaskSpec interpreter_task(const Bundle& bundle, const StepAction& cell = {});
std::uint64_t terminal_size_of(const StepAction& action);

inline constexpr std::string_view stepper_name = "stepper";
std::string_view driver_name(Interpreter interpreter);

}  // namespace policyc::steps
