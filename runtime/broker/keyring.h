// The job's secrets, as headers to add and as text to mask.
#pragma once

#include <map>

#include "runtime/format/broker_rules.h"
#include "runtime/format/redaction.h"
#include "runtime/http/head.h"

namespace policyc {

// By any block, on any port.
bool is_given_a_secret(const BrokerRules& rules, std::string_view host);

class Keyring {
 public:
  // `expires` is on `monotonic_time`.
  Result<> add(const SecretRule& rule, const std::string& value, Duration expires);
  // Fails once the secret's lifetime is over.
  [[nodiscard]] Result<Field> header_for(const std::string& name) const;
  [[nodiscard]] const Redactor& redactor() const { return redactor_; }

 private:
  struct Key {
    Field header;
    Duration expires;
    std::string rule;
  };

  std::map<std::string, Key> keys_;
  std::vector<SecretValue> values_;
  Redactor redactor_;
};

}  // namespace policyc
