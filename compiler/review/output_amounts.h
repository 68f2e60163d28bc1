// How many files, and how many bytes, the new outputs let an old output's files come to.
#pragma once

#include <map>

#include "compiler/review/output_index.h"

namespace policyc::compiler {

// How many paths match, or `largest_quantity` if there is no end to them.
std::uint64_t path_count(const OutputBlock& output);
std::uint64_t most_files(const OutputBlock& output);
std::uint64_t largest_file(const OutputBlock& output);

// An amount on the wrong side of the old output's limit.
struct Excess {
  std::uint64_t bound;    // no job goes further
  std::uint64_t reached;  // if `certain`, some job goes this far
  bool certain;
};

// Each gives nothing if it is proved that the old output's `count` or `total` holds.
std::optional<Excess> too_many_files(const Heirs& heirs);
std::optional<Excess> too_many_bytes(const Heirs& heirs);

// The files without which the new policy accepts no job.
class RequiredFiles {
 public:
  RequiredFiles(const Policy& after, const OutputIndex& outputs, const OutputIndex& old_outputs);

  [[nodiscard]] std::optional<Excess> too_few_for(const OutputBlock& old) const;

 private:
  // The files that one new output requires, and that can only be the old output's.
  struct Share {
    const OutputBlock* output;
    std::uint64_t files;
  };

  [[nodiscard]] std::uint64_t sum_of_disjoint(std::vector<Share> shares) const;

  const OutputIndex& outputs_;
  const OutputIndex& old_outputs_;
  std::map<const OutputBlock*, Outputs> bearing_on_;  // by old output; the rest can avoid its files
  bool are_crowded_ = false;  // one output's `count` may limit where another's files can be
};

}  // namespace policyc::compiler
