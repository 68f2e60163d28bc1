// Looks for secrets in a compressed body that is to be passed on as it came.
#pragma once

#include <deque>

#include "runtime/base/units.h"
#include "runtime/broker/http/decoder.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc::broker {

// How a host's responses are searched for secrets.
enum class SearchMode : std::uint8_t {
  best_effort,  // as far as that changes nothing in a request, or in a response without one
  thorough,     // what cannot be searched is not asked for, or is withheld
};

class CompressedSearch {
 public:
  // Without a `decoder`, it sees only the bytes as they are. A best-effort search goes on that way
  // if decoding fails or costs too much, and a thorough one fails.
  CompressedSearch(std::unique_ptr<Decoder> decoder, const Redactor& redactor,
                   SearchMode search_mode);

  Result<> feed(std::string_view coded);
  Result<> finish();
  [[nodiscard]] bool has_found() const;
  // Until it has found one: how many of the body's first bytes decode to no part of a secret.
  [[nodiscard]] std::uint64_t cleared() const { return decoder_ ? cleared_ : fed_; }

 private:
  struct Mark {
    std::uint64_t coded;
    std::uint64_t decoded;
  };

  Result<> look_inside(std::string_view coded);
  [[nodiscard]] std::uint64_t decoding_allowance() const;

  std::unique_ptr<Decoder> decoder_;
  SearchMode search_mode_;
  Redactor outside_;
  Redactor inside_;
  std::deque<Mark> marks_;  // that are not cleared yet
  std::uint64_t fed_ = 0;
  std::uint64_t decoded_ = 0;
  std::uint64_t settled_ = 0;  // of what was decoded
  std::uint64_t cleared_ = 0;
};

}  // namespace policyc::broker
