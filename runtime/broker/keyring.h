// The job's secrets, as headers to add and as text to mask.
#pragma once

#include <map>

#include "runtime/format/broker_rules.h"
#include "runtime/rules/redaction/redaction.h"
#include "runtime/net/head.h"

namespace policyc::broker {

// How a host's responses are searched for secrets.
enum class Scrutiny : std::uint8_t {
  passing,   // as far as that changes nothing in a request, or in a response without one
  thorough,  // what cannot be searched is not asked for, or is withheld
};

// Thorough if the host is given a secret: by any block, on any port.
Scrutiny scrutiny_of(const BrokerRules& rules, std::string_view host);

class Keyring {
 public:
  // `expires` is on `monotonic_time`.
  Result<> add(const SecretRule& rule, const std::string& value, Duration expires);
  // Fails once the secret's lifetime is over.
  [[nodiscard]] Result<net::Field> header_for(const std::string& name) const;
  [[nodiscard]] const Redactor& redactor() const { return redactor_; }
  // No spelling of a secret that the redactor knows is longer.
  [[nodiscard]] std::size_t longest_spelling() const;

 private:
  struct Key {
    net::Field header;
    Duration expires{};
    std::string rule;
  };

  std::map<std::string, Key> keys_;
  std::vector<SecretValue> values_;
  Redactor redactor_;
};

}  // namespace policyc::broker
