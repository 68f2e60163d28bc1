// One job's cgroup: a folder in each hierarchy that this process may use.
#pragma once

#include <string>
#include <vector>

#include <sys/types.h>
#include "runtime/base/file.h"
#include "runtime/sandbox/events.h"
#include "runtime/sandbox/linux/cgroup_parents.h"
#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

class Cgroup {
 public:
  explicit Cgroup(std::string name) : name_(std::move(name)) {}

  // Accounts for each limit in `protections`. Call `remove` even if this fails.
  Result<> create(const Limits& limits, Protections& protections);
  [[nodiscard]] std::vector<std::string> folders() const;
  [[nodiscard]] bool has(std::string_view controller) const;

  // Joining by pid stalls for up to 10 ms, so each version has its own way in. On v2 the child is
  // cloned into this folder, which is not open on v1.
  [[nodiscard]] Result<Fd> open_for_clone() const;
  // On v1 the child calls this while it has one thread.
  [[nodiscard]] Result<> join() const;

  // Like `fork`, for a child whose memory is to count as the job's. It dies with this process.
  [[nodiscard]] Result<pid_t> fork_inside() const;

  // Fills in what its controllers know. `uncharged` is memory that the job holds besides.
  void measure(ResourceUsage& usage, Size uncharged) const;
  // Kills for memory, and refused forks. Nothing where a controller is missing.
  [[nodiscard]] std::optional<std::uint64_t> count_refusals() const;
  // Killed processes need CPU time to end.
  void lift_cpu_limit() const;
  void kill_processes() const;
  [[nodiscard]] Result<> remove() const;

 private:
  [[nodiscard]] std::string path_of(std::string_view controller, std::string_view file) const;
  [[nodiscard]] Result<> apply(const CgroupSetting& setting, const Limits& limits,
                               Protections& protections) const;
  [[nodiscard]] std::uint64_t read_number(std::string_view controller, std::string_view file,
                                          std::string_view key = "") const;

  void measure_memory(ResourceUsage& usage, Size uncharged) const;
  void measure_processes(ResourceUsage& usage) const;

  const CgroupParents& parents_ = cgroup_parents();
  std::string name_;
  Size memory_limit_;
  // For each limit on processes around ours, how many forks it had refused before the job.
  std::vector<std::pair<OuterLimit, std::uint64_t>> outer_refusals_;
};

// From one number, or with a `key`, from "key number" lines. Zero if it is not there.
std::uint64_t keyed_number(std::string_view text, std::string_view key);

// Removes a crashed job's cgroup, and those of its helpers, whose names go on with a hyphen. It
// kills whatever is in them, and succeeds only once the folders are gone.
Result<> remove_left_cgroups(const std::string& folder);

}  // namespace policyc::sandbox
