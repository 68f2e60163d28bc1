#include "runtime/gateway/core/job_receipt.h"

#include <tuple>

#include "runtime/evidence/attempts.h"
#include "runtime/evidence/verification.h"
#include "runtime/gateway/core/overwrite.h"

namespace policyc::gateway {

std::optional<Receipt> read_receipt_copy(const Offers& offers, const JobRecord& record) {
  const auto envelope =
      read_envelope(JobFolder(offers.config, record.id).receipt(), receipt_payload_type);
  if (!envelope) return std::nullopt;
  auto receipt = evidence::verify_receipt(*envelope, offers.host_key);
  if (!receipt || !receipt->log_head || receipt->request_digest != record.request_digest)
    return std::nullopt;
  return std::move(*receipt);
}

Result<std::optional<Receipt>> find_job_receipt(const Offers& offers, const JobRecord& record,
                                                const std::string& attempt) {
  if (auto copy = read_receipt_copy(offers, record); copy && copy->attempt == attempt) return copy;
  evidence::RecordedAttempt recorded = TRY(evidence::find_attempt(offers.config.home, attempt));
  if (!recorded.receipt) return std::nullopt;
  std::ignore = overwrite_file(JobFolder(offers.config, record.id).receipt(),
                               encode_envelope(recorded.envelope));
  return std::move(recorded.receipt);
}

}  // namespace policyc::gateway
