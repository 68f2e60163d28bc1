#include "runtime/evidence/audit.h"

#include "runtime/cli/commands.h"
#include "runtime/evidence/running.h"
#include "runtime/evidence/verification.h"
#include "runtime/home/home.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Result<int> audit(const Arguments& arguments) {
  const std::string home = TRY(open_home_to_examine(arguments.find("--home")));
  std::vector<Receipt> kept;
  for (const std::string& path : arguments.all("--receipt")) {
    const Envelope envelope = TRY(read_envelope(path, receipt_payload_type));
    const Receipt receipt =
        TRY(within(path, evidence::verify_receipt(envelope, TRY(read_host_public_key(home)))));
    if (!receipt.log_head) return fail("{} was signed while the log could not be written", path);
    kept.push_back(receipt);
  }

  evidence::Audit result = TRY(evidence::audit_home(home, kept));
  for (const Receipt& admitted : result.unfinished) {
    result.findings.push_back(
        fmt::format("job {} started and has no receipt; run `policyrun reconcile`",
                    admitted.job_id.value_or("")));
  }
  for (const auto& [job, lock_holder] : evidence::observe_running(home)) {
    if (!lock_holder && evidence::has_running_file(home, job.admitted.attempt)) {
      result.findings.push_back(fmt::format("job {} was abandoned; run `policyrun reconcile`",
                                            job.admitted.job_id.value_or("")));
    }
  }
  for (const std::string& finding : result.findings) print_out(printable(finding) + "\n");
  if (!result.findings.empty()) return finding_status;
  print_out(fmt::format("the log is whole: {}, {} in {}\n", count_of(result.records, "record"),
                        count_of(result.receipts, "receipt"), printable(home)));
  return 0;
}

}  // namespace

Command audit_command() {
  return {
      .name = "audit",
      .summary =
          "Check the evidence log for edited, dropped or reordered records, and against the home",
      .example = "policyrun audit --receipt latest.json",
      .options = {{"--receipt", Arity::any_number, "FILE",
                   "A receipt kept elsewhere; the log must still lead up to it"},
                  home_option()},
      .run = reporting<audit>};
}

}  // namespace policyc
