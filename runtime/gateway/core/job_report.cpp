#include "runtime/gateway/core/job_report.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "runtime/admission/single_use.h"
#include "runtime/base/base64.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/gateway/core/approval.h"
#include "runtime/gateway/core/job_end.h"

namespace policyc::gateway {
namespace {

constexpr std::size_t most_findings = 50;
constexpr std::size_t most_outputs = 1000;
constexpr std::size_t finding_length_limit = 2000;

std::string read_part(const Fd& file, std::uint64_t offset, std::uint64_t length) {
  std::string part(length, '\0');
  const ssize_t got = pread(file.get(), part.data(), part.size(), static_cast<off_t>(offset));
  part.resize(static_cast<std::size_t>(std::max<ssize_t>(got, 0)));
  return part;
}

void add_log(Json::Object& untrusted, const std::string& name, const std::string& path,
             Size limit) {
  const Fd file = open_file(path, O_RDONLY).value_or(Fd());
  const auto size = static_cast<std::uint64_t>(std::max<off_t>(lseek(file.get(), 0, SEEK_END), 0));
  add_ends(untrusted, name, size, limit, [&](std::uint64_t offset, std::uint64_t length) {
    return read_part(file, offset, length);
  });
}

std::optional<Size> size_of(const std::string& path) {
  struct stat status{};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return Size{static_cast<std::uint64_t>(status.st_size)};
}

// How much of one result's outputs may still be given out, and how many have been lost.
struct OutputAllowance {
  Size room;
  bool is_invalidated = false;
  std::size_t lost = 0;
};

Json report_output(const std::string& folder, const InspectedFile& file, const Digest& digest,
                   OutputAllowance& allowance) {
  Json::Object output{
      {"name", file.path}, {"size_bytes", file.size.bytes}, {"digest", to_string(digest)}};
  if (file.executable) output["executable"] = true;
  if (allowance.is_invalidated) {
    output["omitted"] = "it was withdrawn when the job was invalidated";
    return output;
  }
  const std::string path = folder + "/" + file.path;
  const bool is_there = size_of(path) == file.size;
  if (is_there && file.size > allowance.room) {
    output["omitted"] =
        "it does not fit in `largest_result_bytes`; download it over HTTP, or give its digest as "
        "another job's input";
    return output;
  }
  auto content = is_there ? read_file(path, file.size) : fail("it is gone");
  // A lost file still takes its room, so that the rest of the answer stays as it was.
  if (file.size <= allowance.room) allowance.room.bytes -= file.size.bytes;
  if (!content || digest_of(*content) != digest) {
    output["omitted"] = "it has been lost or changed since the job ended";
    ++allowance.lost;
    return output;
  }
  add_content(output, std::move(*content));
  return output;
}

void add_outputs(Json::Object& untrusted, const std::string& folder, const Receipt& receipt,
                 OutputAllowance& allowance) {
  Json::Array outputs;
  std::size_t unlisted = 0;
  for (const auto& [file, digest] : receipt.outputs) {
    // Only what passed inspection and was exported has a digest.
    if (!digest) continue;
    if (outputs.size() == most_outputs) {
      ++unlisted;
    } else {
      outputs.push_back(report_output(folder, file, *digest, allowance));
    }
  }
  untrusted["outputs"] = std::move(outputs);
  if (unlisted > 0) untrusted["unlisted_outputs"] = unlisted;
}

Json::Object report_untrusted(const GatewayConfig& config, const JobFolder& folder,
                              const Receipt& receipt, OutputAllowance& allowance) {
  Json::Object untrusted{{"notice", untrusted_notice}};
  add_log(untrusted, "stdout", folder.standard_output(), config.largest_log);
  add_log(untrusted, "stderr", folder.standard_error(), config.largest_log);
  add_outputs(untrusted, folder.out(), receipt, allowance);
  return untrusted;
}

Json report_findings(const Receipt& receipt) {
  Json::Array findings;
  std::size_t count = 0;
  const auto add = [&](std::string_view text) {
    if (++count > most_findings) return;
    findings.emplace_back(printable_lines(shortened(text, finding_length_limit)));
  };
  for (const Leak& leak : receipt.leaks) {
    add(fmt::format("the secret `{}` leaked into {}", leak.secret, leak.place));
  }
  for (const std::string& finding : receipt.output_findings) add(finding);
  for (const PostconditionResult& condition : receipt.postconditions) {
    if (!condition.holds)
      add(fmt::format("`{}` does not hold: {}", condition.text, condition.detail));
  }
  for (const OutputRecord& output : receipt.outputs) {
    const std::string_view fate = output.file.status == FileStatus::held ? "held back: " : "";
    for (const std::string& finding : output.file.findings)
      add(fmt::format("{}: {}{}", output.file.path, fate, finding));
    if (output.file.status == FileStatus::discarded) {
      add(output.file.path + ": discarded, since no output declares it");
    }
  }
  if (count > most_findings)
    findings.emplace_back(fmt::format("and {} more", count - most_findings));
  return findings;
}

// What the job chose goes under `untrusted`, at the same position. `encoded` is `causes` as JSON.
void add_causes(Json::Object& result, Json::Object& untrusted, const Json::Array& encoded) {
  Json::Array own_words;
  Json::Array jobs_words;
  for (const Json& cause : encoded) {
    Json::Object own;
    Json::Object jobs;
    const bool quotes_job = cause.find("quotes_job") != nullptr;
    for (const auto& [name, value] : *cause.if_object()) {
      const bool is_jobs = name == "subject" || (name == "allowed_by" && quotes_job);
      if (name != "quotes_job") (is_jobs ? jobs : own)[name] = value;
    }
    own_words.emplace_back(std::move(own));
    jobs_words.emplace_back(std::move(jobs));
  }
  result["causes"] = std::move(own_words);
  untrusted["causes"] = std::move(jobs_words);
}

Json report_result(const GatewayConfig& config, const JobRecord& record, Receipt receipt,
                   OutputAllowance& allowance) {
  const std::string& id = record.id;
  receipt.termination.detail = without_host_paths(config, id, receipt.termination.detail);
  for (std::string& finding : receipt.output_findings)
    finding = without_host_paths(config, id, finding);
  if (allowance.is_invalidated) receipt.accepted = false;
  const Json whole = to_json(receipt);
  Json::Object result;
  for (const char* name : {"accepted", "verdicts", "termination", "denials", "unlisted_denials",
                           "limit_events", "uncertain_effects", "usage", "made_layers"}) {
    if (const Json* member = whole.find(name)) result[name] = *member;
  }
  result["findings"] = report_findings(receipt);
  Json::Object untrusted =
      report_untrusted(config, config.state.folder_of(record), receipt, allowance);
  if (const Json* causes = whole.find("causes")) add_causes(result, untrusted, *causes->if_array());
  result["untrusted"] = std::move(untrusted);
  if (allowance.is_invalidated) result["invalidated"] = true;
  return result;
}

// It points to the findings and does not repeat them, since they may quote the job.
std::string why_not_accepted(const Receipt& receipt) {
  const Verdicts& verdicts = receipt.verdicts;
  if (!receipt.cleanup_confirmed) return "its clean-up failed: " + receipt.cleanup_detail;
  if (verdicts.execution != Verdict::pass) return receipt.termination.detail;
  if (verdicts.compliance == Verdict::fail)
    return "it did not comply with its policy; see `denials`, `limit_events` and `findings`";
  if (verdicts.outputs == Verdict::fail) return "its outputs failed inspection; see `findings`";
  if (verdicts.postconditions == Verdict::fail) return "a postcondition failed; see `findings`";
  return "the host could not inspect or export its outputs; see `findings` and `termination`";
}

bool has_lost_log(const JobFolder& folder, const Receipt& receipt) {
  // A job that was stopped may have printed more than was passed on, and a mask may be shorter than
  // its secret.
  if (receipt.termination.reason != EndReason::exited || !receipt.leaks.empty()) return false;
  return size_of(folder.standard_output()).value_or(Size{}).bytes +
             size_of(folder.standard_error()).value_or(Size{}).bytes <
         receipt.usage.log.bytes;
}

// All that the state and the record's own detail leave unsaid.
std::vector<std::string> remarks_on(const Receipt& receipt, JobState state, const JobFolder& folder,
                                    const OutputAllowance& allowance) {
  std::vector<std::string> remarks;
  if (state == JobState::finished && !receipt.accepted)
    remarks.push_back("it was not accepted: " + why_not_accepted(receipt));
  const auto is_held = [](const OutputRecord& it) { return it.file.status == FileStatus::held; };
  if (const auto held = std::ranges::count_if(receipt.outputs, is_held); held > 0) {
    remarks.push_back(fmt::format("inspection held back {}; see `findings`",
                                  count_of(static_cast<std::size_t>(held), "output")));
  }
  if (!receipt.causes.empty()) {
    const Cause& first = receipt.causes.front();
    remarks.push_back(fmt::format("a {} cause: {}; see `causes`",
                                  first.likelihood == Likelihood::likely ? "likely" : "possible",
                                  first.explanation));
  }
  if (allowance.is_invalidated)
    remarks.emplace_back("the operator has invalidated it, so its results are not to be trusted");
  if (allowance.lost > 0)
    remarks.push_back(fmt::format("the host has lost {}", count_of(allowance.lost, "output")));
  if (has_lost_log(folder, receipt))
    remarks.emplace_back("the host has lost some of its stdout or stderr");
  return remarks;
}

Result<std::optional<Receipt>> receipt_for(const Offers& offers, const JobRecord& record) {
  if (!has_ended(record.state) || record.attempt == "") return std::nullopt;
  const auto attempt =
      record.attempt ? record.attempt : admission::attempt_that_used(offers.config.home, record.id);
  auto receipt =
      attempt ? TRY(find_job_receipt(offers, record, *attempt)) : read_receipt_copy(offers, record);
  if (!receipt && (record.attempt || record.state == JobState::finished))
    return fail("its receipt is no longer in the evidence log, and the gateway has no sound copy");
  return receipt;
}

// A record that names no attempt may say `uncertain` of a job whose receipt says more.
StateChange state_to_report(const JobRecord& record, const Result<std::optional<Receipt>>& found) {
  if (found && *found && !record.attempt && record.state == JobState::uncertain)
    return end_from_receipt(**found, Interruption::crash).change;
  return {record.state, record.detail};
}

Json::Object heading_members(const JobRecord& record, JobState state) {
  Json::Object job{{"job_id", record.id},
                   {"policy", record.policy},
                   {"correlation_id", record.correlation_id},
                   {"state", name_in(state)},
                   {"created", to_string(record.created)}};
  if (!record.traceparent.empty()) job["traceparent"] = record.traceparent;
  return job;
}

Json::Object summary_members(const JobRecord& record, JobState state) {
  Json::Object job = heading_members(record, state);
  job.insert(
      {{"caller", record.caller}, {"tenant", record.tenant}, {"is_session", record.is_session}});
  return job;
}

Json report_approval(const Offers& offers, const JobRecord& record) {
  Json::Object approval{{"expires", to_string(record.expires)},
                        {"request_digest", to_string(record.request_digest)}};
  if (const Offer* offer = offers.offer_of(record))
    approval["require"] = encode(offer->bundle.approval.require);
  if (const auto approved = check_approved(offers, record); !approved) {
    approval["missing"] = without_host_paths(offers.config, record.id, approved.error().text());
  }
  return approval;
}

}  // namespace

void add_ends(Json::Object& parent, const std::string& name, std::uint64_t size, Size limit,
              const PartReader& read) {
  if (size <= limit.bytes) {
    parent[name] = printable_lines(read(0, size));
    return;
  }
  const std::uint64_t head = limit.bytes / 2;
  const std::uint64_t tail = limit.bytes - head;
  parent[name] =
      printable_lines(read(0, head)) + "\n[…]\n" + printable_lines(read(size - tail, tail));
  parent[name + "_omitted_bytes"] = size - limit.bytes;
}

void add_content(Json::Object& parent, std::string content) {
  if (find_invalid_utf8(content) || content.contains('\0')) {
    parent["base64"] = encode_base64(content);
  } else {
    parent["text"] = std::move(content);
  }
}

Json::Object report_export(const GatewayConfig& config, const std::string& folder,
                           const ExportRecord& record) {
  const Receipt judged{.outputs = record.outputs, .output_findings = record.findings};
  OutputAllowance allowance{config.largest_result};
  Json::Object untrusted{{"notice", untrusted_notice}};
  add_outputs(untrusted, folder, judged, allowance);
  return {{"export", record.number},
          {"findings", report_findings(judged)},
          {"untrusted", std::move(untrusted)}};
}

std::string without_host_paths(const GatewayConfig& config, const std::string& id,
                               std::string text) {
  const auto replace = [&](const std::string& path, std::string_view stand_in) {
    for (std::size_t at = text.find(path); at != std::string::npos;
         at = text.find(path, at + stand_in.size()))
      text.replace(at, path.size(), stand_in);
  };
  if (!id.empty()) {
    const JobFolder folder = config.state.job(id);
    replace(folder.files(), "");
    replace(folder.path, "");
  }
  for (const auto& [name, bundle] : config.policies) replace(bundle, "BUNDLE");
  replace(config.home.path(), "HOME");
  return text;
}

// The mark keeps the answer as it is even if the log is moved aside.
bool Reporter::is_invalidated(const Receipt& receipt, const JobRecord& record) {
  const JobFolder folder = offers_.state.folder_of(record);
  if (path_exists(folder.invalidation())) return true;
  // Its receipt has no place in this home's log.
  if (record.copied_from) return evidence::has_invalidated_folder(offers_.home, record.id);
  const std::scoped_lock lock(mutex_);
  if (!invalidated_.contains(receipt)) return false;
  std::ignore = open_file(folder.invalidation(), O_WRONLY | O_CREAT, 0600);
  return true;
}

Result<std::optional<Receipt>> Reporter::receipt_of(const JobRecord& record) const {
  return receipt_for(*offers_.now(), record);
}

Json Reporter::summary(const JobRecord& record) {
  const auto found = receipt_of(record);
  Json::Object job = summary_members(record, state_to_report(record, found).to);
  if (found && *found) {
    const Receipt& receipt = **found;
    job["accepted"] = receipt.accepted && !is_invalidated(receipt, record);
    job["denials"] = receipt.denials.size();
  }
  return job;
}

Json summary_of(const cluster::SharedJob& job) {
  Json::Object summary = summary_members(job.record, job.record.state);
  if (job.accepted) summary.insert({{"accepted", *job.accepted}, {"denials", job.denials}});
  return summary;
}

Json heading_of(const cluster::SharedJob& job) {
  return heading_members(job.record, job.record.state);
}

Json Reporter::report(const JobRecord& record) {
  const OffersPointer offers = offers_.now();
  const GatewayConfig& config = offers->config;
  const auto found = receipt_for(*offers, record);
  const auto [state, detail, attempt] = state_to_report(record, found);
  Json::Object job = heading_members(record, state);
  std::vector<std::string> details;
  if (!detail.empty()) details.push_back(detail);
  if (!found) {
    details.push_back("its result is lost: " + found.error().text());
  } else if (const std::optional<Receipt>& receipt = *found) {
    const JobFolder folder = config.state.folder_of(record);
    OutputAllowance allowance{config.largest_result, is_invalidated(*receipt, record)};
    job["result"] = report_result(config, record, *receipt, allowance);
    std::ranges::move(remarks_on(*receipt, state, folder, allowance), std::back_inserter(details));
  }
  if (!details.empty())
    job["detail"] = printable(without_host_paths(config, record.id, join(details, "; ")));
  if (!record.notes.empty()) job["notes"] = encode(record.notes);
  if (record.state == JobState::waiting) job["approval"] = report_approval(*offers, record);
  return job;
}

}  // namespace policyc::gateway
