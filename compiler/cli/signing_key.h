// A person's key, wherever it is kept: in a file, with or without a pass phrase, or in ssh-agent.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/envelope.h"

namespace policyc::compiler {

class SigningKey {
 public:
  // Either file of an SSH key stands for that key in the agent. A pass phrase is asked for on the
  // terminal.
  static Result<SigningKey> open(const std::string& path);

  [[nodiscard]] const PublicKey& public_key() const { return public_; }
  [[nodiscard]] Result<std::string> signature_of(const Envelope& envelope) const;
  [[nodiscard]] Result<> sign(Envelope& envelope) const;

 private:
  PublicKey public_;
  std::optional<PrivateKey> private_;  // none if the agent has it
};

// Like `create_key_pair`, under a pass phrase that is asked for on the terminal.
Result<PublicKey> create_locked_key_pair(const std::string& stem);

}  // namespace policyc::compiler
