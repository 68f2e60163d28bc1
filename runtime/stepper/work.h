// What a task's first process does.
#pragma once

#include "runtime/stepper/link/stepper_link.h"

namespace policyc::stepper {

inline constexpr int results_descriptor = 3;

// Its streams are in place. It becomes the command, or does the work itself and exits.
[[noreturn]] void do_work(const TaskSpec& spec);

Result<Fd> connect_to_loopback(const char* address, std::uint16_t port);

}  // namespace policyc::stepper
