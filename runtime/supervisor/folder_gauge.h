// Tracks how full a scratch folder or /out has been. The kernel enforces the bounds but keeps no
// peak, so this samples.
#pragma once

#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/sandbox/boundary.h"

namespace policyc {

class FolderGauge {
 public:
  explicit FolderGauge(const WritableFolder& folder) : folder_(&folder) {}

  // True if the folder grew since the last sample, and so should be sampled again soon.
  bool sample();
  void add_events(std::vector<LimitEvent>& events) const;

 private:
  const WritableFolder* folder_;
  Size peak_size_;
  std::uint64_t peak_files_ = 0;
  Size capacity_;
  std::uint64_t file_capacity_ = 0;
  std::uint64_t last_use_ = 0;
};

}  // namespace policyc
