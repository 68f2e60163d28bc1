// Proves that a filter's bytes do what a policy says, for every call that there can be.
// Nothing here uses the code that makes filters.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compiler/model/policy.h"
#include "compiler/prove/search.h"

namespace policyc::compiler {

enum class ProofVerdict : std::uint8_t {
  proved,
  differs,
  unknown,
  unloadable,  // the kernel would refuse the program
};

struct Proof {
  ProofVerdict verdict = ProofVerdict::unknown;
  SyscallData counterexample{};            // if it differs
  std::vector<std::string> explanation{};  // unless it is proved: lines that are safe to print
};

// For a raw sock_filter array that returns the policy's own actions.
Proof prove_filter(const SyscallRules& rules, Architecture architecture, std::string_view bytes);
// Proofs that share a search share its budget, and what it has already settled.
Proof prove_filter(const SyscallRules& rules, Architecture architecture, std::string_view bytes,
                   proof::Search& search);

// For the filter that the runtime loads, together with the supervisor's answers.
Proof prove_supervised_filter(const SyscallRules& rules, Architecture architecture,
                              const SyscallFilter& filter, proof::Search& search);

// Fails on anything but a proof, with its explanation.
Result<> require_proved(const Proof& proof, Architecture architecture);

// Proves the filters of every architecture, as a reader of the encoded bundle gets them.
Result<> prove_bundle(const Policy& policy, const Bundle& bundle);

}  // namespace policyc::compiler
