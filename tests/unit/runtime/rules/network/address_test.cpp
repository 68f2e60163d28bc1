#include "runtime/rules/network/address.h"

#include <map>
#include <random>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/rules/network/address_bits.h"
#include "runtime/rules/network/address_kinds.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

using Ranges = std::vector<std::string>;

Address address(std::string_view text) { return must(parse_address(text)); }

Address last_of(const AddressRange& range) {
  Address ones = range.first;
  std::fill_n(ones.bytes.begin(), bit_count(ones) / 8, 0xff);
  return with_prefix(range, ones);
}

std::vector<std::vector<std::string>> csv_rows(std::string_view text) {
  std::vector<std::vector<std::string>> rows{{""}};
  bool in_quotes = false;
  for (const char letter : trim(text)) {
    if (letter == '"') {
      in_quotes = !in_quotes;
    } else if (!in_quotes && letter == '\n') {
      rows.push_back({""});
    } else if (!in_quotes && letter == ',') {
      rows.back().emplace_back();
    } else {
      rows.back().back() += letter;
    }
  }
  return rows;
}

// The ways to write an IPv4 address inside an IPv6 one.
std::vector<Address> wrapped(const Address& inner) {
  const std::uint32_t word = word_at(inner, 0);
  return {with_word(address("::ffff:0:0"), 12, word),
          with_word(address("64:ff9b::"), 12, word),
          with_word(address("2002::1"), 2, word),
          with_word(address("2001:0:808:808::"), 12, ~word),
          with_word(address("2001::f7f7:f7f7"), 4, word),
          with_word(address("2600::5efe:0:0"), 12, word),
          with_word(address("2600::200:5efe:0:0"), 12, word)};
}

// Addresses near everything that matters, and ranges around them.
class Sampler {
 public:
  Address next() {
    const AddressRange& range = pick(known_);
    Address near = pick(std::vector{range.first, last_of(range), with_prefix(range, noise(range))});
    if (near.is_v6 || random_() % 2 == 0) return near;
    return pick(wrapped(near));
  }

  Ranges ranges_around(const Address& centre) {
    Ranges ranges;
    for (auto count = random_() % 3; count > 0; --count) {
      AddressRange range = alone(random_() % 4 == 0 ? next() : centre);
      const unsigned bits = range.prefix_length;
      range.prefix_length -= static_cast<unsigned>(random_() % pick(std::vector{1U, 8U, bits + 1}));
      range.first = with_prefix(range, {.is_v6 = range.first.is_v6});
      ranges.push_back(to_string(range));
    }
    return ranges;
  }

  Address inside(const AddressRange& range) {
    const Address other = next();
    return with_prefix(range, other.is_v6 == range.first.is_v6 ? other : noise(range));
  }

 private:
  template <typename T>
  T pick(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }

  Address noise(const AddressRange& range) {
    Address any = range.first;
    for (unsigned offset = 0; offset < bit_count(any) / 8; offset += 4)
      any = with_word(any, offset, static_cast<std::uint32_t>(random_()));
    return any;
  }

  std::mt19937 random_{1};
  std::vector<AddressRange> known_ = known_ranges();
};

}  // namespace

TEST_CASE("addresses and ranges have one spelling") {
  CHECK(to_string(must(parse_address_range("10.4.0.0/16"))) == "10.4.0.0/16");
  CHECK(to_string(must(parse_address_range("[FD00:0::1]"))) == "fd00::1/128");
  CHECK(error_of(parse_address_range("10.4.1.0/15")).ends_with("the range is 10.4.0.0/15"));
  for (const auto* text : {"", "1.2.3", "01.2.3.4", "0x1.2.3.4", "[1.2.3.4]", "fe80::1%lo", "[::1",
                           "1.2.3.4/", "1.2.3.4/33", "::/129", "::/-1", "1.2.3.4 ", "public"})
    CHECK_FALSE_MESSAGE(parse_address_range(text).has_value(), text);
  CHECK_FALSE(parse_address(std::string("1.2.3.4\0x", 9)).has_value());
  CHECK_FALSE(must(parse_address_range("::/0")).contains(address("1.2.3.4")));
  CHECK_FALSE(judge_address({"nonsense", "0.0.0.0/0"}, address("1.2.3.4")).has_value());
}

TEST_CASE("every row of the IANA registries is classified as it says") {
  std::map<AddressRange, bool> reachable;  // in this order, a row follows those around it
  std::size_t row_count = 0;
  for (const std::string version : {"4", "6"}) {
    const auto path = shared_data("ip-ranges/iana-ipv" + version + "-special-registry-1.csv");
    if (!path) return;
    auto rows = csv_rows(must(read_file(*path, Size{1 << 20})));
    REQUIRE(rows.front().at(8) == "Globally Reachable");
    rows.erase(rows.begin());
    row_count += rows.size();
    for (const auto& row : rows) {
      for (const std::string_view block : split(row.front(), ','))
        reachable[must(parse_address_range(split(trim(block), ' ')[0]))] = row.at(8) == "True";
    }
  }
  for (const auto& [range, listed] : reachable) {
    INFO(to_string(range));
    // The edges of NAT64's range stand for 0.0.0.0 and 255.255.255.255.
    const bool expected = listed && to_string(range) != "64:ff9b::/96";
    CHECK(is_public(range.first) == expected);
    CHECK(is_public(last_of(range)) == expected);
    if (range.first.is_v6) continue;
    for (const std::uint32_t word : {word_at(range.first, 0) - 1, word_at(last_of(range), 0) + 1}) {
      bool neighbour = word >> 28 != 0xe;  // multicast is not in the registry
      for (const auto& [other, value] : reachable)
        neighbour = other.contains(ipv4(word)) ? value : neighbour;
      CHECK(is_public(ipv4(word)) == neighbour);
    }
  }
  MESSAGE(row_count, " rows");
  CHECK(row_count >= 50);
}

TEST_CASE("public is unicast, and so is any IPv4 address inside") {
  for (const auto* text : {"224.0.0.1", "239.255.255.255", "ff0e::1", "fec0::1", "4000::1",
                           "1fff::1", "::8.8.8.8", "::ffff:0:8.8.8.8", "64:ff9b:1::8.8.8.8"})
    CHECK_FALSE_MESSAGE(is_public(address(text)), text);
  CHECK(is_public(address("2600::10.0.0.1")));
  for (const Address& outer : wrapped(address("8.8.4.4"))) CHECK(is_public(outer));
  for (const auto* text : {"10.0.0.1", "127.0.0.1", "224.0.0.1"}) {
    for (const Address& outer : wrapped(address(text)))
      CHECK_FALSE_MESSAGE(is_public(outer), to_string(outer));
  }
  CHECK(error_of(judge_address({}, address("2002:a00:1::"))) ==
        "2002:a00:1:: is a way to 10.0.0.1, a private address, and the rule grants only public "
        "addresses");
}

TEST_CASE("an IPv4-mapped address is its IPv4 address") {
  CHECK(judge_address({"10.0.0.0/8"}, address("::ffff:10.0.0.1")).has_value());
  CHECK(judge_address({"::ffff:10.0.0.0/104"}, address("10.0.0.1")).has_value());
  CHECK_FALSE(judge_address({"::/0"}, address("::ffff:10.0.0.1")).has_value());
  CHECK_FALSE(judge_address({"10.0.0.0/8"}, address("64:ff9b::10.0.0.1")).has_value());
  CHECK_FALSE(judge_address({"10.0.0.0/8"}, address("8.8.8.8")).has_value());
}

TEST_CASE("case 9: a metadata address passes only where it is listed alone") {
  const Ranges broad{"0.0.0.0/0", "::/0", "169.254.169.254/31"};
  for (const auto* text : {"169.254.169.254", "169.254.170.2", "169.254.170.23", "168.63.129.16",
                           "100.100.100.200", "192.0.0.192", "fd00:ec2::254", "fd00:ec2::23",
                           "fd20:ce::254", "::169.254.169.254", "64:ff9b:1::169.254.169.254"}) {
    std::vector<Address> spellings{address(text)};
    if (!spellings.front().is_v6) spellings = wrapped(address(text));
    spellings.push_back(address(text));
    for (const Address& spelling : spellings) {
      INFO(to_string(spelling));
      CHECK(error_of(judge_address({}, spelling)).contains("metadata"));
      CHECK(error_of(judge_address(broad, spelling)).contains("must list alone"));
      CHECK(judge_address({to_string(spelling)}, spelling).has_value());
    }
  }
  CHECK(judge_address(broad, address("169.254.169.255")).has_value());
}

TEST_CASE("one grant lies within another unless an address shows otherwise") {
  CHECK_FALSE(address_beyond({"10.0.0.0/8"}, {"10.0.0.0/9", "10.128.0.0/9"}));
  CHECK_FALSE(address_beyond({}, {"0.0.0.0/0", "2000::/3", "64:ff9b::/96"}));
  CHECK_FALSE(address_beyond({"8.8.8.0/24", "168.63.0.0/16", "64:ff9b::8.0.0.0/104"}, {}));
  CHECK_FALSE(address_beyond({"169.254.169.254/31"}, {"169.254.169.255"}));
  CHECK(address_beyond({"169.254.169.254"}, {"0.0.0.0/0"}) == address("169.254.169.254"));
  CHECK(address_beyond({"2002:a9fe:a9fe::1"}, {"::/0"}) == address("2002:a9fe:a9fe::1"));
  CHECK(address_beyond({"8.0.0.0/6"}, {}) == address("10.0.0.0"));
  CHECK(address_beyond({"2600::/64"}, {}) == address("2600::5efe:0:0"));
  CHECK(address_beyond({}, {"0.0.0.0/0", "2000::/3"}) == address("64:ff9b::1.0.0.0"));
  CHECK(first_non_public({"8.8.8.8", "168.63.129.16", "10.0.0.0/8"}) == "168.63.129.16");
  CHECK_FALSE(first_non_public({"8.8.8.0/24", "2600::/112"}));
}

TEST_CASE("address_beyond agrees with sampling") {
  Sampler sampler;
  int within_count = 0;
  constexpr int rounds = 1500;
  for (int round = 0; round < rounds; ++round) {
    const Address centre = sampler.next();
    REQUIRE(address(to_string(centre)) == centre);
    const Ranges ranges = sampler.ranges_around(centre);
    const Ranges bound = sampler.ranges_around(centre);
    INFO(join(ranges, " "), " against ", join(bound, " "));
    const auto is_beyond = [&](const Address& sample) {
      return judge_address(ranges, sample) && !judge_address(bound, sample);
    };
    if (const auto found = address_beyond(ranges, bound)) {
      REQUIRE(is_beyond(*found));
      continue;
    }
    ++within_count;
    REQUIRE_FALSE(is_beyond(centre));
    for (const std::string& range : ranges.empty() ? Ranges{"0.0.0.0/0", "::/0"} : ranges) {
      for (int count = 0; count < 30; ++count)
        REQUIRE_FALSE(is_beyond(sampler.inside(must(parse_address_range(range)))));
    }
  }
  CHECK(within_count > rounds / 5);
  CHECK(within_count < rounds * 4 / 5);
}

}  // namespace policyc
