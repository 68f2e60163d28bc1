// The `policyrun` that carries out one job, and what its end means.
#pragma once

#include <string>

#include "runtime/gateway/core/job_record.h"
#include "runtime/support/file.h"

namespace policyc {

struct RuntimeProcess {
  pid_t id = 0;
  Fd descriptor;
  Fd messages;  // what the runtime itself printed
};

// Writes the record first. The runtime gets SIGTERM when the calling thread ends, however that
// happens. That thread must block every signal, since the child starts in its memory.
Result<RuntimeProcess> start_runtime(const std::string& program, const GatewayConfig& config,
                                     const JobRecord& record);
// Gives the end of what it printed.
std::string wait_for_runtime(const RuntimeProcess& process);
// Cleans up after runtimes that were killed. Trouble is only printed, since each run tries again.
void reconcile_home(const std::string& program, const GatewayConfig& config);

enum class Interruption : std::uint8_t { none, cancel, shutdown, crash };

struct Ending {
  JobState state = JobState::uncertain;  // `queued` if a shutdown came before the start
  std::string detail{};
  bool accepted = false;
  bool needs_reconciling = false;
};

Ending ending_of(const GatewayConfig& config, const std::string& id, Interruption interruption,
                 const std::string& messages);

}  // namespace policyc
