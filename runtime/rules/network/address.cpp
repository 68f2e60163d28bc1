#include "runtime/rules/network/address.h"

#include <arpa/inet.h>

#include "runtime/rules/network/address_bits.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::size_t shown_limit = 64;

std::string shown(std::string_view text) { return printable(shortened(text, shown_limit)); }
int family_of(const Address& address) { return address.is_v6 ? AF_INET6 : AF_INET; }

}  // namespace

bool AddressRange::contains(const Address& address) const {
  return address.is_v6 == first.is_v6 && with_prefix(*this, address) == address;
}

bool AddressRange::contains(const AddressRange& range) const {
  return range.prefix_length >= prefix_length && contains(range.first);
}

Result<Address> parse_address(std::string_view text) {
  Address address{.is_v6 = text.contains(':')};
  const bool bracketed = address.is_v6 && text.starts_with('[') && text.ends_with(']');
  const std::string bare(bracketed ? text.substr(1, text.size() - 2) : text);
  // Unlike inet_aton, this takes no octal, hexadecimal or shortened IPv4.
  if (bare.contains('\0') || inet_pton(family_of(address), bare.c_str(), address.bytes.data()) != 1)
    return fail("`{}` is not an IP address such as 192.0.2.1 or 2001:db8::1", shown(text));
  return address;
}

Result<AddressRange> parse_address_range(std::string_view text) {
  const std::size_t slash = text.find('/');
  const Address address = TRY(parse_address(text.substr(0, slash)));
  if (slash == std::string_view::npos) return alone(address);
  const auto length = parse_unsigned(text.substr(slash + 1));
  if (!length || *length > bit_count(address))
    return fail("the prefix length of `{}` must be 0 to {}", shown(text), bit_count(address));
  AddressRange range{.first = address, .prefix_length = static_cast<unsigned>(*length)};
  range.first = with_prefix(range, {.is_v6 = address.is_v6});
  if (range.first != address) {
    return fail("`{}` has bits set beyond its prefix: the range is {}", shown(text),
                to_string(range));
  }
  return range;
}

std::string to_string(const Address& address) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  inet_ntop(family_of(address), address.bytes.data(), text.data(), text.size());
  return text.data();
}

std::string to_string(const AddressRange& range) {
  return fmt::format("{}/{}", to_string(range.first), range.prefix_length);
}

}  // namespace policyc
