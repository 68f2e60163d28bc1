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

  // Whether bytes are held back shows whether they start a secret, so a job and a server could
  // spell one out together. After this only the `known` ones, which the server has anyway, cause a
  // wait. Of another, what came in earlier pieces than its end has passed by the time it is found.
  void hold_back_only(const Redactor& known);

  // Masked, and without framing.
  [[nodiscard]] const Head& head() const { return head_; }
  // The meter sees the larger of what came and what that expands to. After a failure, whatever may
  // be the start of a secret stays held back.
  Result<> feed(std::string_view piece, const Meter& meter, const Sink& sink);
  Result<> finish(const Sink& sink);
  [[nodiscard]] Size counted() const { return counted_; }

 private:
  Result<> count_to(std::uint64_t total, const Meter& meter);
  Result<> pass(std::string_view plain, const Sink& sink);
  Result<> pass_at_once(std::string_view bytes, const Sink& sink);

  Head head_;
  std::unique_ptr<Decoder> decoder_;
  Redactor redactor_;
  Redactor unwaiting_;
  std::size_t passed_early_ = 0;  // of what `unwaiting_` holds
  std::uint64_t arrived_ = 0;
  std::uint64_t decoded_ = 0;
  Size counted_;
};

}  // namespace policyc
