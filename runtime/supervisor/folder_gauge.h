// Tracks how much a scratch folder or /out has held. The kernel keeps no peak, so this samples.
#pragma once

#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"

namespace policyc::supervisor {

class FolderGauge {
 public:
  explicit FolderGauge(const sandbox::WritableFolder& folder) : folder_(&folder) {}

  // True if the folder grew since the last sample, and so should be sampled again soon.
  bool sample();
  // One for each allowance that it was seen to pass.
  void add_events(std::vector<LimitEvent>& events) const;

 private:
  const sandbox::WritableFolder* folder_;
  Size peak_size_;
  std::uint64_t peak_files_ = 0;
  Size whole_pages_;  // the allowance, rounded up
  std::uint64_t last_use_ = 0;
};

}  // namespace policyc::supervisor
