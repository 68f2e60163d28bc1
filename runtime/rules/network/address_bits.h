// Addresses as strings of bits.
#pragma once

#include <algorithm>

#include "runtime/rules/network/address.h"

namespace policyc {

inline unsigned bit_count(const Address& address) { return address.is_v6 ? 128 : 32; }

inline AddressRange alone(const Address& address) {
  return {.first = address, .prefix_length = bit_count(address)};
}

// `address`, with its leading bits replaced by the range's prefix.
inline Address with_prefix(const AddressRange& range, Address address) {
  for (unsigned bit = 0; bit < range.prefix_length; bit += 8) {
    const unsigned kept = 0xffU >> std::min(range.prefix_length - bit, 8U);
    std::uint8_t& byte = address.bytes[bit / 8];
    byte = static_cast<std::uint8_t>((range.first.bytes[bit / 8] & ~kept) | (byte & kept));
  }
  return address;
}

// The four bytes at `offset`, as a number.
inline std::uint32_t word_at(const Address& address, std::size_t offset) {
  std::uint32_t word = 0;
  for (std::size_t index = 0; index < 4; ++index) word = word << 8 | address.bytes[offset + index];
  return word;
}

inline Address with_word(Address address, std::size_t offset, std::uint32_t word) {
  for (std::size_t index = 4; index-- > 0; word >>= 8)
    address.bytes[offset + index] = static_cast<std::uint8_t>(word);
  return address;
}

inline Address ipv4(std::uint32_t word) { return with_word({}, 0, word); }

}  // namespace policyc
