// Indexes that git writes are in tests/system/jobs/test_credential_files.py. These are damaged
// ones.
#include "runtime/request/git_repository.h"

#include <random>

#include "tests/unit/support.h"

namespace policyc {
namespace {

std::string number(std::uint64_t value, int width) {
  std::string bytes;
  while (width-- > 0) bytes += static_cast<char>(value >> (8 * width));
  return bytes;
}

// Of version 4, in which `dropped` bytes come off the name before.
std::string entry(std::size_t length, char dropped, const std::string& rest) {
  return std::string(60, '\1') + number(length, 2) + dropped + rest + '\0';
}

const std::string checksum(20, '\2');
const std::string plain = "DIRC" + number(4, 4) + number(3, 4) + entry(6, 0, "a/.env") +
                          entry(8, 4, ".netrc") + entry(1, 8, "b") + checksum;
// It deletes the second entry of `plain`.
const std::string link_data = std::string(20, '\3') + number(3, 4) + number(2, 4) +
                              number(1ULL << 33, 8) + number(2, 8) + number(0, 4);
const std::string split_part = "DIRC" + number(4, 4) + number(1, 4) + entry(1, 0, "c") + "link" +
                               number(link_data.size(), 4) + link_data + checksum;

TrackedNames names_of(const std::string& index, const std::string& shared = "") {
  return names_in_git_index(
      [&](const std::string& name) { return name == "index" ? index : shared; });
}

TEST_CASE("an index that is cut anywhere tracks nothing") {
  CHECK(names_of(plain) == TrackedNames{"a/.env", "a/.netrc", "b"});
  for (std::size_t length = 0; length < plain.size(); ++length) {
    CHECK(names_of(plain.substr(0, length)).empty());
    CHECK(names_of(split_part, plain.substr(0, length)).empty());
  }
}

TEST_CASE("whatever is changed, an index yields no more names than it has entries") {
  const TrackedNames whole = names_of(split_part, plain);
  CHECK((whole.contains("a/.env") && whole.contains("c") && !whole.contains("a/.netrc")));
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the test must repeat
  for (int round = 0; round < 5000; ++round) {
    std::string index = split_part;
    std::string shared = plain;
    for (int change = 0; change <= round % 3; ++change) {
      std::string& changed = random() % 2 == 0 ? index : shared;
      changed[random() % changed.size()] = static_cast<char>(random() % 4 == 0 ? 0xff : random());
    }
    CHECK(names_of(index, shared).size() <= 4);
  }
}

}  // namespace
}  // namespace policyc
