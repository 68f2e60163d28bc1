#include "runtime/evidence/alerts.h"

#include <fcntl.h>
#include <unistd.h>

#include <tuple>

#include "runtime/base/process.h"
#include "runtime/evidence/log.h"

namespace policyc::evidence {
namespace {

constexpr Duration alert_patience = seconds(10);
constexpr off_t failures_per_alert = 3;

// failures/BUNDLE holds one byte for each failure since that bundle's last accepted job. Bundles
// that no trusted key signed share one file, so that strangers cannot make many.
off_t count_failures(const Home& home, const Receipt& receipt) {
  const bool is_published = receipt.bundle_digest && !receipt.bundle_signers.empty();
  const std::string path =
      home.failure_count(is_published ? receipt.bundle_digest->hex() : "unpublished");
  if (receipt.accepted) {
    unlink(path.c_str());
    return 0;
  }
  std::ignore = make_folders(home.failure_counts(), 0700);
  const auto file = open_file(path, O_WRONLY | O_APPEND | O_CREAT, 0600);
  return file && write_all(file->get(), ".") ? lseek(file->get(), 0, SEEK_CUR) : 0;
}

Json::Array alerts_for(const Home& home, const Receipt& receipt) {
  Json::Array alerts;
  const auto add = [&](std::string_view kind, std::string detail) {
    alerts.emplace_back(Json::Object{{"kind", kind}, {"detail", std::move(detail)}});
  };
  for (const Denial& denial : receipt.denials) {
    if (denial.kind == DenialKind::syscall && (denial.dangerous || denial.action == "kill"))
      add("dangerous_call", denial.call);
  }
  if (receipt.termination.reason == EndReason::syscall && alerts.empty())
    add("dangerous_call", receipt.termination.detail);
  for (const Denial& denial : receipt.denials) {
    if (denial.kind == DenialKind::network) add("refused_destination", denial.call);
    if (denial.kind == DenialKind::dns) add("refused_name", denial.what);
  }
  for (const Leak& leak : receipt.leaks) add("leak", leak.secret + " in " + leak.place);
  for (const UncertainEffect& effect : receipt.uncertain_effects)
    add("uncertain_effect", effect.method + " " + effect.url);
  for (const LimitEvent& event : receipt.limit_events) add("limit", event.limit);
  if (!receipt.cleanup_confirmed) add("cleanup_failed", receipt.cleanup_detail);
  if (receipt.termination.reason == EndReason::uncertain)
    add("uncertain", receipt.termination.detail);
  const off_t failures = count_failures(home, receipt);
  if (failures > 0 && failures % failures_per_alert == 0) {
    add("repeated_failures", fmt::format("{} attempts in a row were not accepted", failures));
  }
  return alerts;
}

}  // namespace

Result<> raise_alerts(const Home& home, const std::vector<std::string>& command,
                      const Receipt& receipt) {
  if (command.empty()) return {};
  const Json::Array alerts = alerts_for(home, receipt);
  if (alerts.empty()) return {};
  const Json message =
      Json::Object{{"format", 1}, {"alerts", alerts}, {"receipt", to_json(receipt)}};
  auto sent =
      within("the alert was not delivered",
             run_program(command, canonical_json(message) + "\n", alert_patience, home.path()));
  if (!sent) {
    std::ignore = record_event(
        home, Event::alert_failed,
        Json::Object{
            {"attempt", receipt.attempt}, {"alerts", alerts}, {"error", sent.error().message}});
  }
  return sent;
}

}  // namespace policyc::evidence
