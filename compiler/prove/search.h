// Looks for a call on which a program returns something other than what is demanded.
#pragma once

#include <chrono>
#include <memory>
#include <optional>

#include "compiler/prove/demands.h"
#include "compiler/prove/paths.h"

namespace policyc::compiler::proof {

struct Budget {
  // For each question to Z3. Steps give the same verdict on every machine.
  unsigned steps = 200'000'000;
  // For all of them together, as a backstop.
  std::chrono::milliseconds time = std::chrono::minutes(2);
};

// A call, or nothing when it is proved that there is none. A failure means "unknown".
using Finding = Result<std::optional<CallWords>>;

// Z3 is started for the first question that intervals cannot settle, and then kept.
class Search {
 public:
  explicit Search(Budget budget);
  Search(const Search&) = delete;
  Search& operator=(const Search&) = delete;
  ~Search();

  Finding find_violation(const Program& program, const Region& region);

 private:
  struct Solver;
  Finding ask_solver(const Program& program, const Path& path, const Demands& demands);

  unsigned steps_;
  std::chrono::steady_clock::time_point deadline_;
  std::unique_ptr<Solver> solver_;
};

}  // namespace policyc::compiler::proof
