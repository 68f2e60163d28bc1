#include "runtime/rules/network/address_kinds.h"

#include <algorithm>

#include "runtime/rules/network/address_bits.h"

namespace policyc {
namespace {

AddressRange range_of(std::string_view text) {
  const auto range = parse_address_range(text);
  if (!range) broken_invariant(range.error().message);
  return *range;
}

struct Block {
  AddressRange range;
  std::string_view kind;
};

constexpr std::string_view global = "a public address";
constexpr std::string_view private_use = "a private address";
constexpr std::string_view loopback = "a loopback address";
constexpr std::string_view link_local = "a link-local address";
constexpr std::string_view multicast = "a multicast address";
constexpr std::string_view documentation = "an address for documentation";
constexpr std::string_view reserved = "a reserved address";

// IANA's special-purpose registries, with multicast and the bounds of global unicast. The last
// block that holds an address decides, so one that says the same as the block around it is left
// out.
const std::vector<Block>& blocks() {
  static const std::vector<Block> table{
      {range_of("0.0.0.0/0"), global},
      {range_of("0.0.0.0/8"), reserved},
      {range_of("10.0.0.0/8"), private_use},
      {range_of("100.64.0.0/10"), "a carrier's shared address"},
      {range_of("127.0.0.0/8"), loopback},
      {range_of("169.254.0.0/16"), link_local},
      {range_of("172.16.0.0/12"), private_use},
      {range_of("192.0.0.0/24"), reserved},
      {range_of("192.0.0.9"), global},   // PCP anycast
      {range_of("192.0.0.10"), global},  // TURN anycast
      {range_of("192.0.2.0/24"), documentation},
      {range_of("192.88.99.0/24"), reserved},  // once 6to4 relays
      {range_of("192.168.0.0/16"), private_use},
      {range_of("198.18.0.0/15"), "an address for benchmarks"},
      {range_of("198.51.100.0/24"), documentation},
      {range_of("203.0.113.0/24"), documentation},
      {range_of("224.0.0.0/4"), multicast},
      {range_of("240.0.0.0/4"), reserved},

      {range_of("::/0"), reserved},
      {range_of("::1"), loopback},
      {range_of("64:ff9b::/96"), global},  // NAT64
      {range_of("2000::/3"), global},
      {range_of("2001::/23"), reserved},
      {range_of("2001::/32"), global},        // Teredo
      {range_of("2001:1::1"), global},        // PCP anycast
      {range_of("2001:1::2"), global},        // TURN anycast
      {range_of("2001:1::3"), global},        // DNS-SD anycast
      {range_of("2001:3::/32"), global},      // AMT
      {range_of("2001:4:112::/48"), global},  // AS112
      {range_of("2001:20::/28"), global},     // ORCHIDv2
      {range_of("2001:30::/28"), global},     // drone tags
      {range_of("2001:db8::/32"), documentation},
      {range_of("3fff::/20"), documentation},
      {range_of("fc00::/7"), private_use},
      {range_of("fe80::/10"), link_local},
      {range_of("ff00::/8"), multicast},
  };
  return table;
}

const std::vector<AddressRange>& metadata_services() {
  static const std::vector<AddressRange> table{
      range_of("169.254.169.254"),     // nearly every cloud
      range_of("fd00:ec2::254"),       // AWS
      range_of("169.254.170.2"),       // AWS ECS
      range_of("169.254.170.23"),      // AWS EKS pod identity
      range_of("fd00:ec2::23"),        // AWS EKS pod identity
      range_of("fd20:ce::254"),        // Google
      range_of("169.254.169.252"),     // Google GKE
      range_of("168.63.129.16"),       // Azure's wire server
      range_of("100.100.100.200"),     // Alibaba
      range_of("192.0.0.192"),         // Oracle
      range_of("fd00:c1::a9fe:a9fe"),  // Oracle
      range_of("169.254.0.23"),        // Tencent
      range_of("100.96.0.96"),         // Volcengine
      range_of("169.254.42.42"),       // Scaleway
      range_of("fd00:42::42"),         // Scaleway
      range_of("fd00:a9fe:a9fe::1"),   // Linode
      range_of("fe80::a9fe:a9fe"),     // OpenStack
  };
  return table;
}

const AddressRange& mapped_range() {
  static const AddressRange range = range_of("::ffff:0:0/96");
  return range;
}

std::string_view kind_of(const Address& address) {
  std::string_view kind = reserved;
  for (const Block& block : blocks()) {
    if (block.range.contains(address)) kind = block.kind;
  }
  return kind;
}

// The address, and then each IPv4 address that a packet for it may be handed on to.
std::vector<Address> with_inner(const Address& given) {
  const Address address = unmapped(given);
  std::vector<Address> all{address};
  if (!address.is_v6) return all;
  for (const Carrier& carrier : carriers()) {
    const std::uint32_t word = word_at(address, carrier.offset);
    if (carrier.range.contains(address)) all.push_back(ipv4(carrier.inverted ? ~word : word));
  }
  constexpr std::uint32_t universal_and_group_bits = 0x03000000;
  if ((word_at(address, isatap_marker_offset) & ~universal_and_group_bits) == isatap_marker)
    all.push_back(ipv4(word_at(address, last_word_offset)));
  return all;
}

}  // namespace

const std::vector<Carrier>& carriers() {
  static const std::vector<Carrier> table{
      {range_of("::/96"), last_word_offset},            // compatible
      {range_of("::ffff:0:0:0/96"), last_word_offset},  // translated
      {range_of("64:ff9b::/96"), last_word_offset},     // NAT64
      {range_of("64:ff9b:1::/48"), last_word_offset},   // local NAT64, as it is usually laid out
      {range_of("2001::/32"), 4},                       // Teredo's server
      {range_of("2001::/32"), last_word_offset, true},  // Teredo's client
      {range_of("2002::/16"), 2},                       // 6to4
  };
  return table;
}

std::vector<AddressRange> known_ranges() {
  std::vector<AddressRange> ranges = metadata_services();
  ranges.push_back(mapped_range());
  for (const Block& block : blocks()) ranges.push_back(block.range);
  for (const Carrier& carrier : carriers()) ranges.push_back(carrier.range);
  return ranges;
}

Address unmapped(const Address& address) { return unmapped(alone(address)).first; }

AddressRange unmapped(const AddressRange& range) {
  if (!mapped_range().contains(range)) return range;
  return {.first = ipv4(word_at(range.first, last_word_offset)),
          .prefix_length = range.prefix_length - mapped_range().prefix_length};
}

bool is_public(const Address& address) {
  return std::ranges::all_of(with_inner(address),
                             [](const Address& each) { return kind_of(each) == global; });
}

bool is_metadata(const Address& address) {
  return std::ranges::any_of(with_inner(address), [](const Address& each) {
    return std::ranges::count(metadata_services(), each, &AddressRange::first) > 0;
  });
}

std::string describe(const Address& address) {
  if (is_metadata(address)) return "the address of a cloud's metadata or identity service";
  const std::vector<Address> all = with_inner(address);
  for (const Address& each : all) {
    if (kind_of(each) == global) continue;
    if (each == all.front()) return std::string(kind_of(each));
    return fmt::format("a way to {}, {}", to_string(each), kind_of(each));
  }
  return std::string(global);
}

bool is_same_address(std::string_view host, std::string_view other) {
  if (!host.starts_with('[') && !other.starts_with('['))
    return host == other && parse_address(host);
  const auto first = parse_address(host);
  const auto second = parse_address(other);
  return first && second && unmapped(*first) == unmapped(*second);
}

}  // namespace policyc
