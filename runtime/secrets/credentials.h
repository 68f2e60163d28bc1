// The secrets of one job, from the host's sources to their revocation.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/evidence/journal.h"
#include "runtime/format/bundle.h"
#include "runtime/home/home.h"
#include "runtime/home/host_settings.h"
#include "runtime/rules/redaction/redaction.h"
#include "runtime/secrets/secret_sources.h"

namespace policyc::secrets {

struct Credential {
  SecretValue secret;
  Instant expires{};
};

// What issuing or revoking came to. The receipt needs the records after a failure too.
struct Outcome {
  std::vector<CredentialRecord> records;  // one for each secret that was tried
  Result<> result;
};

class Credentials {
 public:
  Credentials() = default;
  // Reads the variables and files, and checks that the commands can be run, so that a fault leaves
  // the approval usable. Secrets that no block uses are left alone. It keeps pointers into
  // `settings` and `bundle`.
  // It begins with `scrub_secret_variables`, so call it for every job, before any fork.
  static Result<Credentials> prepare(const Home& home, const HostSettings& settings,
                                     const Bundle& bundle);

  // After the approval is used up. Each intent is in the journal, durably, before its command
  // runs. It stops at the first failure. Commands are told the ids and the bundle of `admitted`.
  Outcome issue(evidence::Journal& journal, const Receipt& admitted);
  // Whatever was or may have been issued; call it once. Fails if any may still be alive, and then
  // the journal lets `reconcile` try again.
  Outcome revoke(evidence::Journal& journal, const Receipt& admitted);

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

  Result<> issue_one(const Wanted& wanted, evidence::Journal& journal, const Receipt& admitted,
                     evidence::JournaledCredential& credential);

  std::optional<Home> home_;
  // The other two are in its order, and end where `issue` did.
  std::vector<Wanted> wanted_;
  std::vector<evidence::JournaledCredential> tried_;
  std::vector<Credential> issued_;
};

// Tries each that has a command and is not yet revoked. It also serves a dead runtime's journal.
Outcome revoke_credentials(const Home& home, evidence::Journal& journal, const Receipt& admitted,
                           std::vector<evidence::JournaledCredential> credentials);

}  // namespace policyc::secrets
