// A line on standard error for work that turns out to be slow. It appears only on a terminal, after
// a second, and is erased when the work ends.
#pragma once

#include <string_view>

#include "runtime/base/units.h"

namespace policyc {

// Counts the bytes of `note_progress` on its own thread while it lives.
class Progress {
 public:
  // `doing` is a literal, such as "hashing".
  explicit Progress(std::string_view doing);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

 private:
  friend void note_progress(Size more);

  std::string_view doing_;
  Progress* outer_;
  Instant next_update_;
  Size done_;
  bool is_shown_ = false;
};

void note_progress(Size more);

}  // namespace policyc
