#include "runtime/admission/single_use.h"
#include "runtime/cli/commands.h"
#include "runtime/evidence/audit.h"
#include "runtime/evidence/clock_watch.h"
#include "runtime/acceptance/quarantine.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

Result<int> prune(const Arguments& arguments) {
  const std::string home = TRY(home_of(arguments));
  const Duration age = TRY(parse_age(arguments.get("--older-than", "90d")));
  if (arguments.has("--accept-loss")) {
    if (const auto accepted = evidence::accept_lost_records(home); !accepted)
      return report(accepted.error(), finding_status);
  }
  const Duration lead = evidence::clock_lead(home);
  if (lead > Duration{}) {
    print_err(fmt::format(
        "policyrun: the clock has jumped {} ahead since this boot's first job, which does not "
        "count "
        "as age; if that time has really passed, remove {}\n",
        count_of(static_cast<std::size_t>(lead.milliseconds / seconds(3600).milliseconds), "hour"),
        printable(evidence::clock_note_path(home))));
  }
  const Timestamp cutoff{current_time().unix_milliseconds - lead.milliseconds - age.milliseconds};
  const auto records = evidence::prune_log(home, cutoff);
  if (!records) return report(records.error(), finding_status);
  const std::size_t approvals = TRY(admission::forget_expired(home, cutoff));
  const std::size_t held = TRY(acceptance::prune_quarantine(home, cutoff));
  print_out(fmt::format("dropped {}, {} and the quarantine of {}\n", count_of(*records, "record"),
                        count_of(approvals, "expired approval"), count_of(held, "job")));
  return 0;
}

}  // namespace

Command prune_command() {
  return {.name = "prune",
          .summary = "Drop old records, expired approvals and quarantined files",
          .example = "policyrun prune --older-than 30d",
          .options = {{"--older-than", Arity::optional, "AGE",
                       "Such as 30d or 12h; the default is 90d"},
                      {"--accept-loss", Arity::flag, "",
                       "Record that the log lacks earlier jobs, so that `audit` passes again"},
                      home_option()},
          .run = reporting<prune>};
}

}  // namespace policyc
