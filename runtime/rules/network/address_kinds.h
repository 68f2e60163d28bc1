// What is known about addresses, whatever a policy says.
#pragma once

#include "runtime/rules/network/address.h"

namespace policyc {

// Where IPv6 addresses hold an IPv4 address.
struct Carrier {
  AddressRange range;
  std::size_t offset = 0;
  bool inverted = false;
};
const std::vector<Carrier>& carriers();

// Under any prefix, ISATAP puts this word before an IPv4 address in the last one.
inline constexpr std::uint32_t isatap_marker = 0x00005efe;
inline constexpr std::size_t isatap_marker_offset = 8;
inline constexpr std::size_t last_word_offset = 12;

// Between the edges of these, only an IPv4 address inside tells one address's kind from another's.
std::vector<AddressRange> known_ranges();

// An IPv4-mapped address or range as IPv4, which is what a socket connects to. Others are kept.
Address unmapped(const Address& address);
AddressRange unmapped(const AddressRange& range);
// Of two hosts: "[::ffff:10.0.0.1]" is a way to write 10.0.0.1.
bool is_same_address(std::string_view host, std::string_view other);

// "a loopback address", "a public address".
std::string describe(const Address& address);

}  // namespace policyc
