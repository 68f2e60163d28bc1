// The `policyrun` that carries out one job.
#pragma once

#include <string>

#include "runtime/evidence/running.h"
#include "runtime/gateway/core/job_record.h"
#include "runtime/base/file.h"

namespace policyc::gateway {

struct RuntimeProcess {
  pid_t id = 0;
  Fd descriptor;
  Fd messages;  // what the runtime itself printed
};

// Writes the record first. The runtime gets SIGTERM when the calling thread ends, however that
// happens. That thread must block every signal, since the child starts in its memory.
Result<RuntimeProcess> start_runtime(const std::string& program, const GatewayConfig& config,
                                     const JobRecord& record);
// Gives its last message, or else how it ended. That is never empty.
std::string wait_for_runtime(const RuntimeProcess& process);

// The job's attempts that are running, or were abandoned.
std::vector<evidence::ObservedJob> observe_attempts(const GatewayConfig& config, const std::string& id);
// A pidfd of the runtime that an earlier gateway started for the job, if that is still alive.
Fd find_runtime(const GatewayConfig& config, const std::string& id);
// Cleans up after the job's runtime, which was killed, and after any others.
Result<> reconcile_job(const std::string& program, const GatewayConfig& config,
                       const std::string& id);

}  // namespace policyc::gateway
