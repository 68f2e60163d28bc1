// The end of a job's wait: enough signatures, or a person's refusal. People sign the request's file
// where it lies, with no call to the gateway, so the gateway watches the folders of waiting jobs.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/file.h"
#include "runtime/gateway/core/active_jobs.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

// By admission's own code. The error says what is missing.
Result<> check_approved(const Offers& offers, const JobRecord& record);

// The gateway and `policygate reject` are different processes. Whichever first makes the link
// `decision` ends the wait.
struct Decision {
  bool is_rejection = false;
  std::string reason{};
};
// `reason` is the person's own, and may be empty.
Decision rejection_for(std::string_view reason);
std::optional<Decision> read_decision(const JobFolder& folder);
// Gives the decision that holds, which may be an earlier one.
Result<Decision> decide(const JobFolder& folder, const Decision& decision);

// Oldest first. It needs no running gateway.
Result<std::vector<JobRecord>> waiting_jobs(const GatewayConfig& config);

// Only one thread may use it, but any may `wake` that one.
class ApprovalWatch {
 public:
  // `wakeup` is an eventfd that does not block.
  static Result<ApprovalWatch> open(const GatewayConfig& config, Fd wakeup);

  // Watches those of `jobs` that wait, and no others. Gives each whose approval may have changed
  // since the last call.
  std::vector<JobHandle> jobs_to_review(const std::vector<UnstartedJob>& jobs);
  // False once the user's inotify watches have run out. Some jobs must then be polled.
  [[nodiscard]] bool watches_all() const { return watches_all_; }
  // Returns early on a change, or on `wake`.
  void wait(Duration patience) const;
  void wake() const;

 private:
  ApprovalWatch(const GatewayConfig& config, Fd changes, int home_watch, Fd wakeup);

  StateFolder state_;
  std::string trust_file_;
  Fd changes_;  // inotify
  int home_watch_;
  Fd wakeup_;
  std::map<JobHandle, int> watches_;
  bool watches_all_ = true;
};

}  // namespace policyc::gateway
