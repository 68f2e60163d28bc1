// Looks for secrets in a compressed body that is to be passed on as it came.
#pragma once

#include <deque>

#include "runtime/broker/http/decoder.h"
#include "runtime/broker/keyring.h"

namespace policyc::broker {

class CodedSearch {
 public:
  // Without a `decoder`, it sees only the bytes as they are. A passing search goes on that way if
  // decoding fails or costs too much, and a thorough one fails.
  CodedSearch(std::unique_ptr<Decoder> decoder, const Redactor& redactor, Scrutiny scrutiny);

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
  Scrutiny scrutiny_;
  Redactor outside_;
  Redactor inside_;
  std::deque<Mark> marks_;  // that are not cleared yet
  std::uint64_t fed_ = 0;
  std::uint64_t decoded_ = 0;
  std::uint64_t settled_ = 0;  // of what was decoded
  std::uint64_t cleared_ = 0;
};

}  // namespace policyc::broker
