// IP addresses, and which of them a rule lets the broker connect to.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

struct Address {
  bool is_v6 = false;
  std::array<std::uint8_t, 16> bytes{};  // IPv4 takes the first four
  auto operator<=>(const Address&) const = default;
};

struct AddressRange {
  Address first;
  unsigned prefix_length = 0;
  [[nodiscard]] bool contains(const Address& address) const;
  [[nodiscard]] bool contains(const AddressRange& range) const;
  auto operator<=>(const AddressRange&) const = default;
};

// Dotted decimal, or IPv6 with or without brackets. No zone.
Result<Address> parse_address(std::string_view text);
// "10.4.0.0/16", or one address. Refuses bits beyond the prefix.
Result<AddressRange> parse_address_range(std::string_view text);
std::string to_string(const Address& address);  // without brackets
std::string to_string(const AddressRange& range);

// From here on, an IPv4-mapped address or range is its IPv4 address or range.

// Globally reachable by the IANA registries, not multicast, and so is any IPv4 address inside it.
bool is_public(const Address& address);
// A cloud's metadata or identity service, also inside an IPv6 address.
bool is_metadata(const Address& address);

// `ranges` are a rule's `addresses`: none means `public`. A metadata address passes only if it is
// listed alone. The error says what kind of address it is, and what the rule grants.
Result<> judge_address(const std::vector<std::string>& ranges, const Address& address);
// An address that `judge_address` passes with `ranges` and refuses with `bound`, if there is one.
std::optional<Address> address_beyond(const std::vector<std::string>& ranges,
                                      const std::vector<std::string>& bound);
// The first of `ranges` that grants an address which `public` does not.
std::optional<std::string> first_non_public(const std::vector<std::string>& ranges);

}  // namespace policyc
