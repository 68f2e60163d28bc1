// A folder in the store for an image on its way in or out. It is locked while its owner lives.
#pragma once

#include <string>

#include "runtime/base/file.h"

namespace policyc {

// Held by whoever changes the names, the images or the set of drafts. Makes the store if needed.
Result<Fd> lock_image_store(const std::string& home);

class Draft {
 public:
  // Also clears away the drafts of processes that died. Takes the store's lock for a moment.
  static Result<Draft> create(const std::string& home);
  Draft(Draft&&) = default;
  Draft& operator=(Draft&&) = delete;
  ~Draft();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  Draft(std::string path, Fd lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  Fd lock_;
};

}  // namespace policyc
