// Answers the calls that the filter hands to the supervisor, and counts them.
//
// A refused call is only ever answered with an errno or the job's death, so it cannot execute
// whatever happens here. "Continue" is for calls that the bundle's filter allows.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/format/syscall_filter.h"
#include "runtime/sandbox/job_state.h"

namespace policyc::supervisor {

class PathLog;

inline constexpr std::size_t listed_denial_limit = 100;

class DenialLedger {
 public:
  DenialLedger(const SyscallFilter& filter, const sandbox::SupervisionTerms& terms);

  // Takes one waiting call. If the job must be killed, the call is left waiting, and this says why.
  std::optional<std::string> answer(int listener, PathLog* paths = nullptr);
  // The same, for a call that the launcher inside gVisor sends on a socket.
  std::optional<std::string> answer_launcher(int socket);
  // Lists a call for which the kernel has killed already, and describes it.
  std::string note_fatal(const SyscallData& call);

  // Makes the witness call again. Once that call is taken, all that were missed are counted.
  void ask_witness(int listener);
  [[nodiscard]] bool awaits_witness() const { return awaits_witness_; }
  // True if a call that is missed may have been a `kill` call.
  [[nodiscard]] bool may_miss_kill() const { return witness_ && own_kill_rule_ != nullptr; }

  [[nodiscard]] const std::vector<Denial>& listed() const { return listed_; }
  [[nodiscard]] std::uint64_t unlisted() const { return unlisted_; }
  // Such a filter can answer refused calls first, and then they are not counted.
  [[nodiscard]] bool job_has_own_filter() const { return job_has_own_filter_; }

 private:
  struct Answer {
    std::optional<std::string> fatal{};
    std::uint32_t error_number = 0;
    bool lets_continue = false;
  };

  Answer judge(const SyscallData& call);
  Answer judge_filter_load(const SyscallData& call);
  void count(const SyscallData& call, const Refusal& refusal);

  const SyscallFilter& filter_;
  std::optional<Witness> witness_;
  bool awaits_witness_ = false;
  const Refusal* own_kill_rule_;  // set if the policy has one, and the kernel does not carry it out
  Refusal no_own_filter_;
  bool job_has_own_filter_ = false;
  std::vector<Denial> listed_;
  std::map<std::tuple<SyscallNumber, const Refusal*, std::string, bool>, std::size_t> positions_;
  std::uint64_t unlisted_ = 0;
};

}  // namespace policyc::supervisor
