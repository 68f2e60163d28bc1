// The few DNS messages that the job's resolver needs (RFC 1035, section 4).
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "runtime/rules/network/address.h"

namespace policyc::broker {

struct DnsQuestion {
  // In lower case, without a last dot. A dot inside a label is "\.", so that no rule matches it.
  std::string name;
  bool wants_ipv4 = false;
  std::string_view message;  // the header and the question
};

// Nothing unless it is a standard query with one uncompressed question.
std::optional<DnsQuestion> parse_dns_question(std::string_view packet);
// Without an address, the name does not exist. With one, it has no records of other types.
std::string dns_answer(const DnsQuestion& question, const std::optional<Address>& ipv4);

}  // namespace policyc::broker
