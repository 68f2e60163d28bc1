// The commands for what jobs leave behind: show, verify, audit, invalidate and prune.
#include "runtime/acceptance/quarantine.h"
#include "runtime/admission/single_use.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/evidence/audit.h"
#include "runtime/evidence/invalidation.h"
#include "runtime/evidence/journal.h"
#include "runtime/evidence/packages.h"
#include "runtime/evidence/receipt_text.h"
#include "runtime/evidence/receipts.h"
#include "runtime/format/session_fields.h"
#include "runtime/layers/store.h"

namespace policyc {
namespace {

// The receipt of a layer's maker is whole. Any other only names the layers that it used.
Result<std::vector<PackageRecord>> all_packages_of(const Receipt& receipt,
                                                   const Arguments& arguments) {
  std::vector<PackageRecord> packages = receipt.packages;
  if (receipt.layers.empty() || !receipt.made_layers.empty()) return packages;
  const Home home = TRY(Home::open_to_examine(arguments.find("--home")));
  std::ranges::move(TRY(packages_in(home, receipt.layers)), std::back_inserter(packages));
  return packages;
}

Result<int> show(const Arguments& arguments) {
  const std::string name = arguments.get("RECEIPT");
  const bool is_job = !path_exists(name) && is_lower_hex(name, name.size());
  const Envelope envelope = is_job ? TRY(evidence::find_receipt(TRY(home_of(arguments)), name))
                                   : TRY(read_envelope(name, receipt_payload_type));
  const Receipt receipt = TRY(within(name, evidence::receipt_in(envelope)));
  if (const auto file = arguments.find("--save"))
    TRY(replace_file(*file, encode_envelope(envelope)));
  if (arguments.has("--sbom")) {
    print_out(pretty_json(
        evidence::bill_of_materials(receipt, TRY(all_packages_of(receipt, arguments)))));
  } else {
    print_out(arguments.has("--json") ? pretty_json(to_json(receipt))
                                      : evidence::describe_receipt(receipt));
  }
  if (is_job && evidence::is_invalidated(TRY(home_of(arguments)), receipt))
    print_err("This job was invalidated.\n");
  return 0;
}

// `home` is none when the receipt is checked offline.
Result<> check_accepted(const Arguments& arguments, const Receipt& receipt,
                        const std::optional<Home>& home) {
  if (receipt.self_approved && !arguments.has("--allow-self-approved")) {
    return fail("the job was self-approved; pass --allow-self-approved if that is enough");
  }
  if (home && evidence::is_invalidated(*home, receipt)) return fail("the job was invalidated");
  if (receipt.accepted) return {};
  return fail("the job was not accepted: {}; --no-require-accepted checks the signature alone",
              receipt.termination.detail);
}

Result<Receipt> check(const Arguments& arguments, const Envelope& envelope, const PublicKey& host,
                      const std::optional<Home>& home) {
  Receipt receipt = TRY(evidence::verify_receipt(envelope, host));
  if (!arguments.has("--no-require-accepted")) TRY(check_accepted(arguments, receipt, home));
  if (const auto folder = arguments.find("--outputs"))
    TRY(evidence::verify_outputs(receipt, *folder));
  return receipt;
}

Result<> check_all_passed(const ExportRecord& record, const std::optional<Home>& home) {
  if (home && evidence::is_invalidated(*home, {.job_id = record.job_id}))
    return fail("the session was invalidated");
  const auto has_failed = [](const OutputRecord& it) { return !it.file.findings.empty(); };
  if (record.findings.empty() && std::ranges::none_of(record.outputs, has_failed)) return {};
  return fail(
      "not all of the export passed inspection; --no-require-accepted checks the files that did");
}

Result<ExportRecord> check_export(const Arguments& arguments, const Envelope& envelope,
                                  const PublicKey& host, const std::optional<Home>& home) {
  if (!envelope.is_signed_by(host))
    return fail("the export has no valid signature by the host key {}", host.id());
  ExportRecord record = TRY(decode_text<ExportRecord>(envelope.payload));
  if (!arguments.has("--no-require-accepted")) TRY(check_all_passed(record, home));
  if (const auto folder = arguments.find("--outputs"))
    TRY(evidence::verify_outputs({.outputs = record.outputs}, *folder));
  return record;
}

// It has an option of its own, so that an export never passes for an accepted job.
Result<int> verify_export(const Arguments& arguments, const Envelope& envelope,
                          const PublicKey& host, const std::optional<Home>& home) {
  const auto record = check_export(arguments, envelope, host, home);
  if (!record) return report(record.error(), finding_status);
  print_out(fmt::format("verified{}: export {} of session {}\n",
                        arguments.has("--outputs") ? ", with its outputs" : "", record->number,
                        printable(record->job_id)));
  return 0;
}

Result<int> verify(const Arguments& arguments) {
  if (arguments.has("--require-accepted") && arguments.has("--no-require-accepted"))
    return fail("give --require-accepted or --no-require-accepted, not both");
  std::optional<Home> home;
  if (!arguments.has("--key")) home = TRY(Home::open_existing(arguments.find("--home")));
  const std::vector<PublicKey> hosts = home ? std::vector{TRY(home->read_public_key())}
                                            : TRY(read_public_keys(arguments.get("--key")));
  const bool is_export = arguments.has("--export");
  const Envelope envelope = TRY(read_envelope(
      arguments.get("RECEIPT"), is_export ? export_payload_type : receipt_payload_type));
  const auto signer =
      std::ranges::find_if(hosts, [&](const PublicKey& key) { return envelope.is_signed_by(key); });
  if (signer == hosts.end() && hosts.size() > 1)
    return report(
        {fmt::format("it has no valid signature by any of the {} host keys", hosts.size())},
        finding_status);
  const PublicKey& host = signer == hosts.end() ? hosts.front() : *signer;
  if (is_export) return verify_export(arguments, envelope, host, home);
  const auto receipt = check(arguments, envelope, host, home);
  if (!receipt) return report(receipt.error(), finding_status);
  print_out(fmt::format("verified{}: {}", arguments.has("--outputs") ? ", with its outputs" : "",
                        evidence::summarise_receipt(*receipt)));
  if (home && evidence::is_invalidated(*home, *receipt)) print_err("This job was invalidated.\n");
  return 0;
}

Result<int> audit(const Arguments& arguments) {
  const Home home = TRY(Home::open_to_examine(arguments.find("--home")));
  std::vector<Receipt> kept;
  for (const std::string& path : arguments.all("--receipt")) {
    const Envelope envelope = TRY(read_envelope(path, receipt_payload_type));
    const Receipt receipt =
        TRY(within(path, evidence::verify_receipt(envelope, TRY(home.read_public_key()))));
    if (!receipt.log_head) return fail("{} was signed while the log could not be written", path);
    kept.push_back(receipt);
  }

  evidence::Audit result = TRY(evidence::audit_home(home, kept));
  for (const Receipt& admitted : result.unfinished) {
    result.findings.push_back(
        fmt::format("job {} started and has no receipt; run `policyrun reconcile`",
                    admitted.job_id.value_or("")));
  }
  for (const auto& [job, lock_holder] : TRY(evidence::observe_running(home))) {
    if (!lock_holder && evidence::has_journal(home, job.admitted.attempt)) {
      result.findings.push_back(fmt::format("job {} was abandoned; run `policyrun reconcile`",
                                            job.admitted.job_id.value_or("")));
    }
  }
  for (const std::string& finding : result.findings) print_out(printable(finding) + "\n");
  if (!result.findings.empty()) return finding_status;
  print_out(fmt::format("the log is whole: {}, {} in {}\n", count_of(result.records, "record"),
                        count_of(result.receipts, "receipt"), printable(home.path())));
  return 0;
}

Result<int> invalidate(const Arguments& arguments) {
  const evidence::Invalidation result =
      TRY(evidence::invalidate_job(TRY(home_of(arguments)), arguments.get("JOB")));
  std::vector<std::string> lines{"invalidated job " + result.job_id};
  for (const auto& path : result.withdrawn)
    lines.push_back(fmt::format("  withdrew {} to {}", path, result.place));
  for (const MadeLayer& layer : result.layers)
    lines.push_back(
        fmt::format("  withdrew the layer {}, {}", layer.output, to_string(layer.digest)));
  for (const auto& why : result.left) lines.push_back("  did not withdraw " + why);
  for (const evidence::Dependent& job : result.dependents) {
    lines.push_back(fmt::format("  job {} ({}) used {} from job {}", job.job_id, job.policy,
                                job.file, job.source_job_id));
  }
  if (result.dependents.empty()) lines.emplace_back("  no later job of this home used its outputs");
  for (const auto& line : lines) print_out(printable(line) + "\n");
  return result.left.empty() ? 0 : finding_status;
}

Result<int> prune(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  const Duration age = TRY(parse_age(arguments.get("--older-than", "90d")));
  if (arguments.has("--accept-loss")) {
    if (const auto accepted = evidence::accept_lost_records(home); !accepted)
      return report(accepted.error(), finding_status);
  }
  const Duration lead = admission::clock_lead(home);
  if (lead > Duration{}) {
    print_err(fmt::format(
        "policyrun: the clock has jumped {} ahead since this boot's first job, which does not "
        "count as age; if that time has really passed, remove {}\n",
        count_of(static_cast<std::size_t>(lead / std::chrono::hours(1)), "hour"),
        printable(home.clock_note())));
  }
  const Timestamp cutoff = current_time() - lead - age;
  const auto records = evidence::prune_log(home, cutoff);
  if (!records) return report(records.error(), finding_status);
  const std::size_t approvals = TRY(admission::forget_expired(home, cutoff));
  const std::size_t held = TRY(acceptance::prune_quarantine(home, cutoff));
  print_out(fmt::format("dropped {}, {} and the quarantine of {}\n", count_of(*records, "record"),
                        count_of(approvals, "expired approval"), count_of(held, "job")));
  if (const std::size_t layers = TRY(prune_layers(home, cutoff)); layers > 0)
    print_out(fmt::format("removed {}\n", count_of(layers, "unused layer")));
  return 0;
}

}  // namespace

Command show_command() {
  return {.name = "show",
          .summary = "Read a receipt, without checking its signature",
          .example = "policyrun show receipt.json",
          .options = {{"RECEIPT", Arity::required, "",
                       "A file, or a job's id or its first 8 or more digits"},
                      {"--json", Arity::flag, "", "Print the receipt's predicate"},
                      {"--sbom", Arity::flag, "",
                       "Print the job's packages, and its layers', as CycloneDX"},
                      {"--save", Arity::optional, "FILE", "Also write the signed receipt here"},
                      home_option()},
          .run = reporting<show>};
}

Command verify_command() {
  return {
      .name = "verify",
      .summary = "Check offline that a host signed a receipt, and accepted the job",
      .example = "policyrun verify receipt.json --key host.pub --outputs out",
      .options =
          {{"RECEIPT", Arity::required, "", "From `run --receipt`"},
           {"--key", Arity::optional, "HOST.pub",
            "The host's public key, or a list of them; by default this home's"},
           {"--outputs", Arity::optional, "DIR", "Check that it holds exactly the exported files"},
           {"--export", Arity::flag, "", "RECEIPT is the signed record of a session's export"},
           {"--allow-self-approved", Arity::flag, "", "Take a receipt from `policyc run` too"},
           {"--require-accepted", Arity::flag, "", "Fail unless the job was accepted; the default"},
           {"--no-require-accepted", Arity::flag, "",
            "Check the signature alone, whatever became of the job"},
           home_option()},
      .run = reporting<verify>};
}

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

Command invalidate_command() {
  return {.name = "invalidate",
          .summary = "Withdraw a job's outputs, and list the later jobs that used them",
          .example = "policyrun invalidate 3f9a01c27be4",
          .options = {{"JOB", Arity::required, "", "A job's id, or its first 8 or more digits"},
                      home_option()},
          .run = reporting<invalidate>};
}

Command prune_command() {
  return {.name = "prune",
          .summary = "Drop old records, expired approvals, quarantined files and unused layers",
          .example = "policyrun prune --older-than 30d",
          .options = {{"--older-than", Arity::optional, "AGE",
                       "Such as 30d or 12h; the default is 90d"},
                      {"--accept-loss", Arity::flag, "",
                       "Record that the log lacks earlier jobs, so that `audit` passes again"},
                      home_option()},
          .run = reporting<prune>};
}

}  // namespace policyc
