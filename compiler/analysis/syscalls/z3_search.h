// The one door to Z3.
#pragma once

#include <memory>

#include "compiler/analysis/syscalls/solver.h"

namespace policyc::compiler {

class Z3Search {
 public:
  Z3Search();
  Z3Search(const Z3Search&) = delete;
  Z3Search& operator=(const Z3Search&) = delete;
  ~Z3Search();

  // Fails when Z3 gives up or runs out of its budget.
  Result<Witness> find_arguments(const Condition& formula);

 private:
  struct Session;
  std::unique_ptr<Session> session_;
};

}  // namespace policyc::compiler
