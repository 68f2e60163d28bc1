// The secrets of one job, from the host's sources to their revocation.
#pragma once

#include <string>
#include <vector>

#include "runtime/home/host_settings.h"
#include "runtime/evidence/running.h"
#include "runtime/format/bundle.h"
#include "runtime/rules/redaction/redaction.h"
#include "runtime/secrets/secret_sources.h"

namespace policyc::secrets {

struct Credential {
  SecretValue secret;
  Duration expires{};  // by `monotonic_time`
};

class Credentials {
 public:
  Credentials() = default;
  // Reads the variables and files, and checks that the commands can be run, so that a fault leaves
  // the approval usable. Secrets that no block uses are left alone. The arguments must outlive it.
  // It begins with `scrub_secret_variables`, so call it for every job, before any fork.
  static Result<Credentials> prepare(const std::string& home, const HostSettings& settings,
                                     const Bundle& bundle);

  // After the approval is used up. Each intent is in `running`, durably, before its command runs.
  // The receipt gets a record of each secret that was tried.
  Result<> issue(evidence::RunningFile& running, Receipt& receipt);
  // Whatever was or may have been issued. Fails if any may still be alive.
  Result<> revoke(evidence::RunningFile& running, Receipt& receipt);

  [[nodiscard]] const std::vector<Credential>& issued() const { return issued_; }
  // For all that was issued, also as Basic authentication spells it.
  [[nodiscard]] Redactor redactor() const;

 private:
  struct Wanted {
    const SecretRule* rule;
    const SecretSettings* source;
    std::vector<std::string> hosts;
    std::string value;  // unless a command gives it
  };

  Result<> issue_one(const Wanted& wanted, evidence::RunningFile& running, const Receipt& receipt,
                     evidence::JournaledCredential& credential);

  std::string home_;
  // The other two are in its order, and end where `issue` did.
  std::vector<Wanted> wanted_;
  std::vector<evidence::JournaledCredential> tried_;
  std::vector<Credential> issued_;
};

// Tries each that has a command and is not yet revoked, and notes the outcome in its record.
Result<> revoke_credentials(const std::string& home, evidence::RunningFile& running, const Receipt& job,
                            std::vector<evidence::JournaledCredential>& credentials);
std::vector<CredentialRecord> records_of(const std::vector<evidence::JournaledCredential>& credentials);

}  // namespace policyc::secrets
