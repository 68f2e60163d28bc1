// Where a secret's value comes from. No error quotes a value, or anything that a command printed.
#pragma once

#include <string>
#include <vector>

#include "runtime/evidence/journal.h"
#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"

namespace policyc::secrets {

// Overwrites every variable that a secret comes from, and takes it out of the environment, so that
// no process started or forked later has it. `read_stored_secret` can still give its value.
void scrub_secret_variables(const HostSettings& settings);
// Of a secret with `env` or `file`.
Result<std::string> read_stored_secret(const SecretSettings& secret);

Result<> check_runnable(const Home& home, const std::vector<std::string>& command);
// Gives what the command printed.
Result<std::string> run_issue_command(const Home& home, const std::vector<std::string>& command,
                                      const Receipt& job,
                                      const evidence::JournaledCredential& credential);
// Also fails while an `issue` command that outlived its runtime may yet make the credential.
Result<> run_revoke_command(const Home& home, const Receipt& job,
                            const evidence::JournaledCredential& credential);

}  // namespace policyc::secrets
