// What the runtime loads around a bundle's filter, so that no refused call goes unnoticed.
// None of it lets through a call that the bundle's filter refuses.
#pragma once

#include <optional>

#include "runtime/format/syscall_filter.h"

namespace policyc::sandbox {

SyscallData native_call(long number, SyscallArguments arguments = {});
// Does the filter allow or log exactly this call?
bool lets_through(const BpfProgram& filter, const SyscallData& call);
// Might the filter let this call through, for some arguments?
bool may_allow(const BpfProgram& filter, long number);

// Either of the two calls with which a process adds a filter of its own.
bool loads_filter(const SyscallData& call);
// Hands those calls to the supervisor too, since such a filter can answer refused calls first.
BpfProgram reporting_filter_loads(const BpfProgram& filter);

// This refuses nothing: the C library then calls clone, which the policy judges. Counting it would
// give a denial to every program with a thread.
bool is_clone_fallback(const SyscallData& call, const Refusal& refusal);
const Refusal& refusal_for(const SyscallFilter& filter, const SyscallData& call);
// The first `kill` rule, if there is one.
const Refusal* kill_rule_of(const SyscallFilter& filter);

// The filter whose listener the supervisor gets. `front` may hand over further calls.
BpfProgram listened_filter(const SyscallFilter& filter, const BpfProgram& front);
// Has the kernel itself kill at a `kill` rule, which neither a signal nor another filter can
// prevent. It is for a job that is traced, and keeps every child in the trace. There is none if the
// policy has no such rule, lets the job trace, or is too long for it.
std::optional<BpfProgram> kill_filter(const SyscallFilter& filter);

}  // namespace policyc::sandbox
