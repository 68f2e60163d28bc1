// A response on its way to the job: counted, and with secrets masked.
#pragma once

#include "runtime/broker/http/decoder.h"
#include "runtime/format/redaction.h"
#include "runtime/support/units.h"

namespace policyc {

// Allows a body that has had `so_far` to have `more`, or fails.
using Meter = std::function<Result<>(Size so_far, Size more)>;

class ResponseFilter {
 public:
  // While there are secrets, a compressed body is passed on decoded.
  static Result<ResponseFilter> create(const Head& head, bool has_body, const Redactor& redactor);

  // Masked, and without framing.
  [[nodiscard]] const Head& head() const { return head_; }
  // The meter sees the larger of what came and what that expands to. After a failure, whatever may
  // be the start of a secret stays held back.
  Result<> feed(std::string_view piece, const Meter& meter, const Sink& sink);
  Result<> finish(const Sink& sink);

 private:
  Result<> count_to(std::uint64_t total, const Meter& meter);
  Result<> pass(std::string_view plain, const Sink& sink);

  Head head_;
  std::unique_ptr<Decoder> decoder_;
  Redactor redactor_;
  std::uint64_t arrived_ = 0;
  std::uint64_t decoded_ = 0;
  Size counted_;
};

}  // namespace policyc
