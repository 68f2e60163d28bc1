// The job's resolver: the few DNS messages that it needs (RFC 1035, section 4), over UDP and TCP.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/net/event_loop.h"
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

// The IPv4 address of a question's name, if that exists.
using NameLookup = std::function<std::optional<Address>(const DnsQuestion&)>;

// Both are the work of a task. The first never returns, and the second serves one TCP client.
void answer_dns_datagrams(net::Watched& socket, const NameLookup& look_up);
Result<> answer_dns_stream(Fd socket, const NameLookup& look_up);

}  // namespace policyc::broker
