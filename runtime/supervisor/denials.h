// Answers the calls that the filter hands to the supervisor, and counts them.
//
// The answer is only ever an errno or the job's death, never "continue", so a denied call cannot
// execute whatever happens here. A PathLog continues only calls that are not denied.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/receipt.h"
#include "runtime/format/syscall_filter.h"

namespace policyc {

class PathLog;

inline constexpr std::size_t listed_denial_limit = 100;

class DenialLedger {
 public:
  explicit DenialLedger(const SyscallFilter& filter) : filter_(filter) {}

  // Takes one waiting call. If it must kill the job, it is left waiting and described.
  std::optional<std::string> answer(int listener, PathLog* paths = nullptr);
  // The same, for a call that the launcher inside gVisor sends on a socket.
  std::optional<std::string> answer_launcher(int socket);

  [[nodiscard]] const std::vector<Denial>& listed() const { return listed_; }
  [[nodiscard]] std::uint64_t unlisted() const { return unlisted_; }

 private:
  [[nodiscard]] const Refusal& refusal_for(const SyscallData& call) const;
  // Counts the call, and describes it if it must kill the job.
  std::optional<std::string> note(const SyscallData& call, const Refusal& refusal);
  void count(const SyscallData& call, const Refusal& refusal);

  const SyscallFilter& filter_;
  std::vector<Denial> listed_;
  std::map<std::tuple<SyscallNumber, const Refusal*, std::string, bool>, std::size_t> positions_;
  std::uint64_t unlisted_ = 0;
};

}  // namespace policyc
