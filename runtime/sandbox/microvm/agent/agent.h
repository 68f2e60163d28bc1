// The guest's end of the serial port. It carries the job's files, streams and connections, and
// never touches one of those files itself, since it would wait for its own answer.
#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "runtime/sandbox/linux/network_counters.h"
#include "runtime/sandbox/microvm/agent/job_cgroup.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"
#include "runtime/sandbox/microvm/link/tunnel.h"

namespace policyc::sandbox {

class Agent {
 public:
  // `fuse` is /dev/fuse, with `served_tree` mounted from it.
  Agent(Fd port, Fd fuse, JobCgroup cgroup);
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;
  ~Agent() = default;

  // Returns only if it fails.
  Result<> run();

 private:
  enum class Phase : std::uint8_t { waiting, launching, running, emptying, done };

  Result<> open_lanes();
  Result<> take(TunnelFrame kind, std::uint32_t number, std::string_view bytes);
  Result<> wake(std::string_view bytes);
  Result<> turn();
  void pass_file_requests();
  Result<> hear_launcher();
  void finish_when_flushed();
  void report_usage();
  void accept_on(std::uint32_t index);
  void take_datagram(std::uint32_t index);
  std::optional<std::uint32_t> open_lane(std::uint32_t listener, LaneEnd end);

  Tunnel tunnel_;
  Fd fuse_;
  JobCgroup cgroup_;
  NetworkCounters counters_{1};
  Phase phase_ = Phase::waiting;
  GuestSetup setup_;
  Fd launcher_;
  GuestChannel launchers_end_;
  std::vector<Fd> listeners_;
  std::uint32_t next_lane_ = first_connection_lane;
  std::deque<std::pair<std::string, std::uint32_t>> datagram_lanes_;  // by peer, the oldest first
  std::string last_word_;
  GuestUsage reported_;
  Instant next_report_;
};

}  // namespace policyc::sandbox
