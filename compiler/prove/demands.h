// What a policy demands of a program: for each call, the values that it may return.
#pragma once

#include <functional>
#include <vector>

#include "compiler/model/evaluate.h"
#include "compiler/prove/box.h"

namespace policyc::compiler::proof {

// The return values that carry out a decision.
using Encoding = std::function<WordSet(const Decision&)>;

struct Demand {
  Condition condition;
  WordSet results;
};

// The first whose condition holds applies. The last is unconditional.
using Demands = std::vector<Demand>;

struct Region {
  Box box;
  Demands demands;
};

// Each possible call is in exactly one region. Known syscalls come first, as the clearest examples.
std::vector<Region> regions_of(const SyscallRules& rules, Architecture architecture,
                               const Encoding& encoding);

// The same demands for the calls in `box`, less the tests that it settles.
Demands narrowed(const Demands& demands, const Box& box);

}  // namespace policyc::compiler::proof
