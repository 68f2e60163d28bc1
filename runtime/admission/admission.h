// Decides whether a request may run, from signatures, digests and dates, and what it must not get.
#pragma once

#include <optional>
#include <string>

#include "runtime/home/host_settings.h"
#include "runtime/format/keys.h"
#include "runtime/home/private_files.h"
#include "runtime/format/receipt.h"
#include "runtime/format/request.h"

namespace policyc::admission {

struct Submission {
  std::string bundle_path;
  std::string request_path;
  // From `policyc run`: trusted for this run alone, in place of the publisher and every approver.
  std::optional<std::string> self_approved_key{};
  FileLocations locations{};  // each one given replaces the request's own hint
};

struct AdmittedJob {
  Bundle bundle;
  Request request;
  FileLocations locations;
  PrivateFiles private_files{};              // staging refuses them
  std::vector<std::string> private_paths{};  // no mount may expose them
};

// Writes what it has verified so far into `receipt`, so that a refusal names the job too.
Result<AdmittedJob> admit(const std::string& home, const HostSettings& settings,
                          const Submission& submission, Receipt& receipt);

}  // namespace policyc::admission
