// Decides whether a request may run, from signatures, digests and dates, and what it must not get.
#pragma once

#include <future>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/admission/signers.h"
#include "runtime/format/bundle.h"
#include "runtime/format/receipt.h"
#include "runtime/format/request.h"
#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"
#include "runtime/home/private_files.h"
#include "runtime/images/store.h"

namespace policyc::admission {

// A bundle as `admit_bundle` read it. Its signatures hold for as long as the trusted keys are
// these.
struct ReadBundle {
  Envelope envelope;
  Bundle parsed;
  TrustStore trust;
  Signatures signatures;
};

struct Submission {
  std::string bundle_path;
  std::string request_path;
  // From `policyc run`: trusted for this run alone, in place of the publisher and every approver.
  std::optional<std::string> self_approved_key{};
  FileLocations locations{};               // each one given replaces the request's own hint
  std::optional<ReadBundle> read_ahead{};  // it stands for the file at `bundle_path`
};

// Which job this is and who signed it, as far as admission got. The fields are in the order in
// which they become known, and each has the name of its field in the receipt.
struct JobIdentity {
  bool self_approved = false;
  std::optional<Digest> request_digest{};
  std::optional<Digest> bundle_digest{};
  std::vector<Signer> bundle_signers{};
  std::string policy{};
  std::string policy_version{};
  BoundaryKind boundary = BoundaryKind::process;
  std::vector<Signer> approvers{};
  std::optional<std::string> job_id{};
  std::vector<std::string> command{};
  std::optional<Digest> program_digest{};
  std::optional<Digest> image_digest{};
  std::optional<Digest> guest_digest{};
  std::optional<FilesSummary> code{};
  std::map<std::string, FilesSummary> inputs{};
  std::optional<Digest> stdin_digest{};
  std::optional<ProposalOrigin> origin{};
  std::map<std::string, UsedLayer> layers{};
};

struct AdmittedJob {
  Bundle bundle;
  Request request;
  FileLocations locations;
  PrivateFiles private_files{};              // staging refuses them
  std::vector<std::string> private_paths{};  // no mount may expose them
};

struct Decision {
  JobIdentity identity;     // also of a refused job, so that its receipt names it
  Result<AdmittedJob> job;  // or why it is refused
};

// It leaves the approval unused: see single_use.h.
Decision admit(const Home& home, const HostSettings& settings, const Submission& submission);

// The part of `admit` that needs no request, for a sandbox that is made before its job is known.
// It sets `submission.read_ahead`.
struct AdmittedBundle {
  Digest digest;
  Bundle bundle;
  PrivateFiles private_files{};
  std::vector<std::string> private_paths{};
};

Result<AdmittedBundle> admit_bundle(const Home& home, const HostSettings& settings,
                                    Submission& submission);

struct StepSigners {
  Result<std::vector<Signer>> found;  // or why the step is refused
};
// Fails if a session must end: its bundle, or a key that published or opened it, has been revoked.
Result<> check_still_trusted(const Home& home, const HostSettings& settings,
                             const Submission& submission, const JobIdentity& job);
// By the keys that are trusted now. It fails where `check_still_trusted` does.
Result<StepSigners> check_step_signers(const Home& home, const HostSettings& settings,
                                       const Submission& submission, const JobIdentity& job,
                                       const RequiredRoles& required, const Envelope& step);

// The part of `admit` that asks whether this host gives the bundle the secrets that it uses.
Result<> check_secret_grants(const HostSettings& settings, const BrokerRules& rules,
                             const JobIdentity& job);

// The stored images and layers of a job and its verifiers, checked and kept until the job is over.
class JobImages {
 public:
  static Result<JobImages> open(const Home& home, const Request& request, const Bundle& bundle);
  // Empty for none, which is the host's files.
  [[nodiscard]] std::string root_of(const std::optional<Digest>& image) const;
  [[nodiscard]] std::map<std::string, std::string> layer_roots() const;
  // A look at every file of a large layer takes longer than a start. So where a job can affect
  // nothing before it is judged, `open` looks at a sample, and this at the rest while the job runs.
  // That takes a thread, so nothing may fork until it is done. Not valid if nothing is left to
  // check.
  [[nodiscard]] std::future<Result<>> finish_checking() const;

 private:
  Result<> add(const Home& home, const std::optional<Digest>& image);

  std::map<Digest, OpenImage> images_;
  std::map<std::string, OpenImage> layers_;
  StampCheck layer_check_ = StampCheck::all;
};

}  // namespace policyc::admission
