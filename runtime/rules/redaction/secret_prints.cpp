#include "runtime/rules/redaction/secret_prints.h"

#include <algorithm>
#include <cstring>

#include "runtime/base/random.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc {
namespace {

constexpr std::size_t opening_length = sizeof(std::uint64_t);
static_assert(opening_length <= shortest_secret);

std::uint64_t word_at(const void* bytes) {
  std::uint64_t word = 0;
  std::memcpy(&word, bytes, sizeof word);
  return word;
}

std::uint64_t multiplier_of(std::string_view salt) {
  return word_at(digest_of(salt).bytes.data()) | 1U;
}

std::uint32_t opening_at(const char* bytes, std::uint64_t multiplier) {
  return static_cast<std::uint32_t>((word_at(bytes) * multiplier) >> 32U);
}

Digest salted_digest(std::string salt, std::string_view text) {
  return digest_of(salt.append(text));
}

}  // namespace

SecretPrints fingerprints_of(const Redactor& redactor) {
  if (redactor.is_idle()) return {};
  SecretPrints all{.salt = random_hex(16)};
  const std::uint64_t multiplier = multiplier_of(all.salt);
  for (const auto& [name, text] : redactor.spellings()) {
    if (text.size() < opening_length) continue;
    all.prints.push_back({name, static_cast<std::uint32_t>(text.size()),
                          opening_at(text.data(), multiplier), salted_digest(all.salt, text)});
  }
  return all;
}

PrintSearch::PrintSearch(const SecretPrints& prints)
    : prints_(prints), multiplier_(multiplier_of(prints.salt)) {
  for (const SecretPrint& print : prints.prints) {
    is_opening_[print.opening >> 16U] = true;
    longest_ = std::max<std::size_t>(longest_, print.length);
  }
}

void PrintSearch::search(std::string_view bytes) {
  if (prints_.empty()) return;
  for (std::size_t at = 0; at + opening_length <= bytes.size(); ++at) {
    const std::uint32_t opening = opening_at(bytes.data() + at, multiplier_);
    if (!is_opening_[opening >> 16U]) continue;
    for (const SecretPrint& print : prints_.prints) {
      if (print.opening == opening && !found_.contains(print.secret) &&
          salted_digest(prints_.salt, bytes.substr(at, print.length)) == print.digest) {
        found_.insert(print.secret);
      }
    }
  }
}

void PrintSearch::search_piece(std::string_view piece, std::string& tail) {
  if (prints_.empty()) return;
  search(tail.append(piece));
  tail.erase(0, tail.size() - std::min(tail.size(), longest_));
}

}  // namespace policyc
