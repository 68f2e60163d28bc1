// The stored images that a job and its verifiers run on, checked and kept until the job is over.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "runtime/images/store.h"
#include "runtime/format/request.h"

namespace policyc::admission {

class JobImages {
 public:
  static Result<JobImages> open(const std::string& home, const Request& request,
                                const Bundle& bundle);
  // Empty for none, which is the host's files.
  [[nodiscard]] std::string root_of(const std::optional<Digest>& image) const;

 private:
  Result<> add(const std::string& home, const std::optional<Digest>& image);

  std::map<Digest, OpenImage> images_;
};

}  // namespace policyc::admission
