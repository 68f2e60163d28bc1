// The job's secrets, as headers to add and as text to mask.
#pragma once

#include <map>

#include "runtime/broker/http/head.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/redaction.h"

namespace policyc {

using SecretNames = std::set<std::string>;

// By any block, on any port.
SecretNames secrets_given_to(const BrokerRules& rules, std::string_view host);

class Keyring {
 public:
  // `expires` is on `monotonic_time`.
  Result<> add(const SecretRule& rule, const std::string& value, Duration expires);
  // Fails once the secret's lifetime is over.
  [[nodiscard]] Result<Field> header_for(const std::string& name) const;
  [[nodiscard]] const Redactor& redactor() const { return redactor_; }
  // Null if there are no other secrets.
  const Redactor* redactor_of_only(const SecretNames& names);

 private:
  struct Key {
    Field header;
    Duration expires;
    std::string rule;
  };

  std::map<std::string, Key> keys_;
  std::vector<SecretValue> values_;
  Redactor redactor_;
  std::map<SecretNames, Redactor> narrower_;
};

}  // namespace policyc
