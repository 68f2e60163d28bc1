// Lets the inspector, which parses hostile bytes, recognise secrets without being told them.
// Someone who took it over could still work out the first 8 bytes of each, and test guesses.
#pragma once

#include <bitset>
#include <cstdint>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/digest.h"

namespace policyc {

class Redactor;

// Of one spelling of a secret.
struct SecretPrint {
  std::string secret;
  std::uint32_t length = 0;
  std::uint32_t opening = 0;  // a quick salted hash of its first bytes
  Digest digest;              // of the salt and all of it
};

struct SecretPrints {
  std::string salt{};
  std::vector<SecretPrint> prints{};
  [[nodiscard]] bool empty() const { return prints.empty(); }
};

SecretPrints fingerprints_of(const Redactor& redactor);

// `prints` must outlive it.
class PrintSearch {
 public:
  explicit PrintSearch(const SecretPrints& prints);

  // A whole text.
  void search(std::string_view bytes);
  // The next piece of a stream. `tail` starts empty, and belongs to that stream.
  void search_piece(std::string_view piece, std::string& tail);
  // The names of the secrets in all that was searched.
  [[nodiscard]] const std::set<std::string>& found() const { return found_; }

 private:
  const SecretPrints& prints_;
  std::uint64_t multiplier_;
  std::size_t longest_ = 0;
  std::bitset<1U << 16U> is_opening_;  // by its upper half
  std::set<std::string> found_;
};

}  // namespace policyc
