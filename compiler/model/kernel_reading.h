// The kernel takes some calls in more than one spelling. A refusal of one must cover the others.
#pragma once

#include <functional>

#include "compiler/model/syscall_rules.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {

struct NativeCall {
  Architecture architecture;
  const Syscall& syscall;
};

// What it means for a call that a condition holds. Under `not` it is the other way round, so the
// `x == 1` in `allow … if not x == 1` refuses.
enum class Sense : std::uint8_t { permits, refuses };

constexpr Sense opposite(Sense sense) {
  return sense == Sense::permits ? Sense::refuses : Sense::permits;
}
// The test that holds exactly where this one does not.
ArgumentTest opposite(ArgumentTest test);

// Rewrites the side of a test on which calls are refused. `rewrite` is given the test itself if it
// refuses, and its opposite if it permits.
Condition rewrite_refused_side(const ArgumentTest& test, Sense sense,
                               const std::function<Condition(const ArgumentTest&)>& rewrite);

// Whether the condition anywhere asks if the argument at `position` is `value`.
bool mentions(const Condition& condition, std::uint8_t position, std::uint64_t value);

// The result refuses all that `written` does, and permits nothing more.
CallMatch as_the_kernel_reads(Condition written, NativeCall call, Sense sense);

}  // namespace policyc::compiler
