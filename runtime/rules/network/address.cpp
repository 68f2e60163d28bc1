// Addresses and ranges as text, what a rule's `addresses` grant, and whether one grant lies within
// another.
//
// That last question cannot be answered by trying 2^128 addresses. Instead the address space is
// halved until no listed or well-known range divides a piece. To compare 10.0.0.0/8 with
// 10.0.0.0/9, say, the halving ends at 10.0.0.0/9 and 10.128.0.0/9. All addresses of such a piece
// are judged alike, unless they are IPv6 addresses that carry an IPv4 address. So one address is
// tried for each piece, or one for each kind of IPv4 address that it may carry.
#include "runtime/rules/network/address.h"

#include <arpa/inet.h>

#include <algorithm>
#include <set>

#include "runtime/base/text.h"
#include "runtime/rules/network/address_bits.h"
#include "runtime/rules/network/address_kinds.h"

namespace policyc {
namespace {

constexpr std::size_t shown_address_limit = 64;

std::string shown_address(std::string_view text) {
  return printable(shortened(text, shown_address_limit));
}
int family_of(const Address& address) { return address.is_v6 ? AF_INET6 : AF_INET; }

constexpr std::size_t shown_ranges_limit = 200;

struct Grant {
  bool public_only = false;
  std::vector<AddressRange> ranges{};

  [[nodiscard]] bool passes(const Address& given) const {
    const Address address = unmapped(given);
    if (is_metadata(address)) return std::ranges::count(ranges, alone(address)) > 0;
    return public_only ? is_public(address) : covers(alone(address));
  }
  [[nodiscard]] bool covers(const AddressRange& part) const {
    return std::ranges::any_of(ranges, [&](const auto& range) { return range.contains(part); });
  }
};

Result<Grant> parse_grant(const std::vector<std::string>& ranges) {
  Grant grant{.public_only = ranges.empty()};
  for (const std::string& range : ranges)
    grant.ranges.push_back(unmapped(TRY(parse_address_range(range))));
  return grant;
}

// Each value at which the kind of an IPv4 address, or of its inverse, may change.
std::set<std::uint32_t> ipv4_edges() {
  std::set<std::uint32_t> edges;
  for (const AddressRange& range : known_ranges()) {
    if (range.first.is_v6) continue;
    const std::uint32_t first = word_at(range.first, 0);
    const std::uint32_t last = word_at(with_prefix(range, ipv4(~0U)), 0);
    edges.insert({first, last + 1, ~last, ~first + 1});
  }
  return edges;
}

// The values that `piece` leaves open to the word at `offset`, one for each kind of IPv4 address.
std::vector<std::uint32_t> words_of_each_kind(const AddressRange& piece, std::size_t offset) {
  static const std::set<std::uint32_t> edges = ipv4_edges();
  std::set<std::uint32_t> open;
  for (const std::uint32_t edge : edges)
    open.insert(word_at(with_prefix(piece, with_word(piece.first, offset, edge)), offset));
  std::set<std::array<bool, 4>> kinds;
  std::vector<std::uint32_t> words;
  for (const std::uint32_t word : open) {
    const std::array kind{is_public(ipv4(word)), is_metadata(ipv4(word)), is_public(ipv4(~word)),
                          is_metadata(ipv4(~word))};
    if (kinds.insert(kind).second) words.push_back(word);
  }
  return words;
}

// An address of each kind in `piece`, which no known range divides.
std::vector<Address> representatives(const AddressRange& piece) {
  std::vector<Address> addresses{piece.first};
  if (!piece.first.is_v6) return addresses;
  const auto vary = [&](std::size_t offset, const std::vector<std::uint32_t>& words) {
    std::vector<Address> varied;
    for (const Address& address : addresses) {
      for (const std::uint32_t word : words)
        varied.push_back(with_prefix(piece, with_word(address, offset, word)));
    }
    addresses = varied;
  };
  for (const Carrier& carrier : carriers()) {
    if (carrier.offset != last_word_offset && carrier.range.contains(piece))
      vary(carrier.offset, words_of_each_kind(piece, carrier.offset));
  }
  vary(isatap_marker_offset, {0, isatap_marker, ~isatap_marker});
  vary(last_word_offset, words_of_each_kind(piece, last_word_offset));
  return addresses;
}

// Halves `piece` until none of `cuts` divides it. Then a few addresses speak for all of it.
std::optional<Address> search_beyond(const Grant& grant, const Grant& bound,
                                     const AddressRange& piece, std::vector<AddressRange> cuts) {
  std::erase_if(cuts, [&](const auto& cut) { return cut == piece || !piece.contains(cut); });
  if (cuts.empty()) {
    if (!grant.public_only && !grant.covers(piece)) return std::nullopt;
    // Only an address that is listed alone can be granted, covered, and yet refused.
    if (bound.covers(piece) && piece != alone(piece.first)) return std::nullopt;
    for (const Address& address : representatives(piece)) {
      if (grant.passes(address) && !bound.passes(address)) return address;
    }
    return std::nullopt;
  }
  AddressRange half{.first = piece.first, .prefix_length = piece.prefix_length + 1};
  if (const auto found = search_beyond(grant, bound, half, cuts)) return found;
  half.first.bytes[piece.prefix_length / 8] |=
      static_cast<std::uint8_t>(0x80U >> (piece.prefix_length % 8));
  return search_beyond(grant, bound, half, std::move(cuts));
}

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
    return fail("`{}` is not an IP address such as 192.0.2.1 or 2001:db8::1", shown_address(text));
  return address;
}

Result<AddressRange> parse_address_range(std::string_view text) {
  const std::size_t slash = text.find('/');
  const Address address = TRY(parse_address(text.substr(0, slash)));
  if (slash == std::string_view::npos) return alone(address);
  const auto length = parse_unsigned(text.substr(slash + 1));
  if (!length || *length > bit_count(address))
    return fail("the prefix length of `{}` must be 0 to {}", shown_address(text),
                bit_count(address));
  AddressRange range{.first = address, .prefix_length = static_cast<unsigned>(*length)};
  range.first = with_prefix(range, {.is_v6 = address.is_v6});
  if (range.first != address) {
    return fail("`{}` has bits set beyond its prefix: the range is {}", shown_address(text),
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

Result<> judge_address(const std::vector<std::string>& ranges, const Address& address) {
  if (TRY(parse_grant(ranges)).passes(address)) return {};
  const std::string granted =
      ranges.empty() ? "public addresses" : shortened(join(ranges, ", "), shown_ranges_limit);
  if (is_metadata(address)) {
    return fail("{} is {}, which `addresses` must list alone; the rule grants only {}",
                to_string(address), describe(address), granted);
  }
  return fail("{} is {}, and the rule grants only {}", to_string(address), describe(address),
              granted);
}

std::optional<Address> address_beyond(const std::vector<std::string>& ranges,
                                      const std::vector<std::string>& bound) {
  if (ranges == bound) return std::nullopt;
  // As in `judge_address`, a list that cannot be read passes nothing.
  const Grant inner = parse_grant(ranges).value_or(Grant{});
  const Grant outer = parse_grant(bound).value_or(Grant{});
  std::vector<AddressRange> cuts = known_ranges();
  for (const Grant* grant : {&inner, &outer})
    cuts.insert(cuts.end(), grant->ranges.begin(), grant->ranges.end());
  if (const auto found = search_beyond(inner, outer, {.first = {.is_v6 = false}}, cuts))
    return found;
  return search_beyond(inner, outer, {.first = {.is_v6 = true}}, cuts);
}

std::optional<std::string> first_non_public(const std::vector<std::string>& ranges) {
  for (const std::string& range : ranges) {
    if (!parse_address_range(range) || address_beyond({range}, {})) return range;
  }
  return std::nullopt;
}

}  // namespace policyc
