#include "runtime/evidence/receipt_text.h"

#include <algorithm>

#include "runtime/base/text.h"
#include "runtime/format/broker_rules.h"
#include "runtime/format/session_fields.h"

namespace policyc::evidence {
namespace {

constexpr std::size_t summary_rows = 10;

class Lines {
 public:
  void add(std::string_view label, std::string_view text) {
    if (!text.empty()) text_ += fmt::format("  {:<10} {}\n", label, printable(text));
  }
  void add_each(std::string_view label, const std::vector<std::string>& rows, std::size_t most) {
    for (std::size_t row = 0; row < std::min(rows.size(), most); ++row)
      add(label, shortened(rows[row], 500));
    if (rows.size() > most) add(label, fmt::format("and {} more", rows.size() - most));
  }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
};

std::string headline(const Receipt& receipt) {
  const std::string job = receipt.job_id ? "job " + receipt.job_id->substr(0, 12) : "the job";
  if (receipt.accepted) {
    return fmt::format("{} accepted in {} ms\n", job, receipt.usage.wall.count());
  }
  const bool refused = receipt.termination.reason == EndReason::refused;
  return fmt::format("{} {}: {}\n", job, refused ? "refused" : "not accepted",
                     printable(receipt.termination.detail));
}

std::string verdicts_text(const Verdicts& verdicts) {
  return fmt::format("execution {}, compliance {}, outputs {}, postconditions {}",
                     to_string(verdicts.execution), to_string(verdicts.compliance),
                     to_string(verdicts.outputs), to_string(verdicts.postconditions));
}

std::string limit_text(const LimitEvent& event) {
  const auto amount = [&](std::uint64_t value) {
    const std::string size = to_string(Size{value});
    return event.unit == "bytes" ? size : fmt::format("{} {}", value, event.unit);
  };
  const std::string place = event.network.empty() ? event.path : "of network " + event.network;
  const bool is_unknown = event.limit.starts_with("outer_") && event.allowed == 0;
  return fmt::format("{}{}{}: allowed {}, peak {}", event.limit, place.empty() ? "" : " ", place,
                     is_unknown ? "an unknown amount" : amount(event.allowed), amount(event.peak));
}

std::string text_of(const Denial& denial) {
  return fmt::format("{} → {}, {} ({}{}{})", denial.call, denial.action,
                     count_of(denial.count, "time"), denial.rule, denial.reason.empty() ? "" : ": ",
                     denial.reason);
}

void add_denials(Lines& lines, const Receipt& receipt) {
  for (const Denial& denial : receipt.denials) {
    lines.add("denied", text_of(denial));
    if (denial.allowed_by.empty()) continue;
    const std::string first = denial.rule == "default" ? "" : "narrow that rule, and have ";
    const bool is_call = denial.kind == DenialKind::syscall;
    lines.add("",
              fmt::format("to allow it: {}{}", is_call ? first : "",
                          is_call ? "syscalls { " + denial.allowed_by + " }" : denial.allowed_by));
  }
  if (receipt.unlisted_denials > 0)
    lines.add("denied", count_of(receipt.unlisted_denials, "more call"));
}

void add_causes(Lines& lines, const Receipt& receipt) {
  for (const Cause& cause : receipt.causes) {
    std::string text = cause.explanation + (cause.rule.empty() ? "" : " (" + cause.rule + ")");
    if (cause.denial && *cause.denial < receipt.denials.size()) {
      text = "denied " + text_of(receipt.denials[*cause.denial]);
    } else if (!cause.subject.empty()) {
      text = fmt::format("{}: {}", shell_words({cause.subject}), text);
    }
    lines.add(cause.likelihood == Likelihood::likely ? "cause" : "maybe", text);
    if (!cause.allowed_by.empty()) lines.add("", "to allow it: " + cause.allowed_by);
    lines.add("", cause.advice);
  }
}

// Neither line claims a cause.
void add_pointers(Lines& lines, const Receipt& receipt) {
  std::uint64_t others = receipt.unlisted_denials;
  for (std::uint64_t index = 0; index < receipt.denials.size(); ++index) {
    if (std::ranges::count(receipt.causes, std::optional(index), &Cause::denial) == 0)
      others += receipt.denials[index].count;
  }
  if (others > 0) {
    lines.add("also", fmt::format("{}, with no sign of a part in this; see `policyrun show {}`",
                                  count_of(others, "denial"), receipt.attempt));
  }
  const EndReason reason = receipt.termination.reason;
  if (receipt.causes.empty() && receipt.limit_events.empty() && receipt.self_approved &&
      receipt.verdicts.execution == Verdict::fail &&
      (reason == EndReason::exited || reason == EndReason::signalled)) {
    lines.add("hint",
              "if it works elsewhere, `policyc learn` compares what it tries with its policy");
  }
}

void add_findings(Lines& lines, const Receipt& receipt, std::size_t most) {
  for (const LimitEvent& event : receipt.limit_events) lines.add("limit", limit_text(event));
  std::vector<std::string> killed;
  killed.reserve(receipt.killed_processes.size());
  for (const auto& [command, count] : receipt.killed_processes) {
    killed.push_back(fmt::format("{}{}, which outlived the first process", command,
                                 count > 1 ? fmt::format(" ({} of them)", count) : ""));
  }
  lines.add_each("killed", killed, most);
  std::vector<std::string> leaks;
  leaks.reserve(receipt.leaks.size());
  for (const auto& [secret, place] : receipt.leaks) leaks.push_back(secret + " in " + place);
  lines.add_each("leaked", leaks, most);
  for (const auto& [method, url, rule, cause] : receipt.uncertain_effects)
    lines.add("uncertain", fmt::format("{} {} ({}) got no answer: {}", method, url, rule, cause));
  std::vector<std::string> rejected = receipt.output_findings;
  std::vector<std::string> held;
  std::vector<std::string> discarded;
  for (const auto& [file, digest] : receipt.outputs) {
    if (file.status == FileStatus::discarded) discarded.push_back(file.path);
    if (file.status != FileStatus::rejected && file.status != FileStatus::held) continue;
    for (const auto& finding : file.findings)
      (file.status == FileStatus::held ? held : rejected).push_back(file.path + ": " + finding);
  }
  lines.add_each("rejected", rejected, most);
  lines.add_each("held back", held, most);
  lines.add_each("discarded", discarded, most);
  for (const PostconditionResult& result : receipt.postconditions) {
    if (result.holds) continue;
    lines.add("expected", fmt::format("{} ({}): {}", result.text, result.rule, result.detail));
  }
}

void add_aftermath(Lines& lines, const Receipt& receipt) {
  for (const auto& control : receipt.degraded) lines.add("degraded", control);
  lines.add("outputs", receipt.exported_to.value_or(""));
  for (const MadeLayer& layer : receipt.made_layers)
    lines.add("made layer", layer.output + ": " + to_string(layer.digest));
  lines.add("quarantine", receipt.quarantine.value_or(""));
  if (!receipt.cleanup_confirmed) lines.add("clean-up", "not confirmed: " + receipt.cleanup_detail);
}

std::string text_of(const std::optional<Digest>& digest) {
  return digest ? to_string(*digest) : "";
}

std::string text_of(const FilesSummary& files) {
  return fmt::format("{}, {} bytes, {}", count_of(files.files, "file"), files.size.bytes,
                     to_string(files.digest));
}

std::string text_of(const NetworkDecision& decision) {
  std::string text = decision.url.empty() ? decision.host : decision.method + " " + decision.url;
  if (!decision.allowed) {
    text += " → refused";
  } else if (decision.method == stream_method || decision.method == websocket_method) {
    text +=
        fmt::format(" → {} bytes sent, {} received", decision.sent.bytes, decision.received.bytes);
  } else if (decision.status != 0) {
    text += fmt::format(" → {}, {} bytes", decision.status, decision.received.bytes);
  }
  if (decision.count > 1) text += ", " + count_of(decision.count, "time");
  if (!decision.credential.empty()) text += ", with " + decision.credential;
  return fmt::format("{} ({}){}{}", text, decision.rule, decision.detail.empty() ? "" : ": ",
                     decision.detail);
}

std::string text_of(const CredentialRecord& credential) {
  std::string text = fmt::format("{}, from {}", credential.secret, credential.source);
  if (credential.issued) text += ", issued " + to_string(*credential.issued);
  if (credential.revoked) text += ", revoked " + to_string(*credential.revoked);
  return credential.detail.empty() ? text : text + ": " + credential.detail;
}

// A failure upstream is no denial, but is as often why a job failed.
void add_failed_requests(Lines& lines, const Receipt& receipt) {
  std::vector<std::string> failed;
  for (const NetworkDecision& decision : receipt.decisions) {
    if (decision.allowed && !decision.detail.empty()) failed.push_back(text_of(decision));
  }
  lines.add_each("network", failed, summary_rows);
}

void add_network(Lines& lines, const Receipt& receipt) {
  for (const CredentialRecord& credential : receipt.credentials)
    lines.add("secret", text_of(credential));
  for (const FetchedFile& file : receipt.fetched) {
    lines.add("fetched",
              fmt::format("{}, {} bytes, {}", file.path, file.size.bytes, to_string(file.digest)));
  }
  for (const auto& [ecosystem, time] : receipt.advisories)
    lines.add("scanned",
              fmt::format("with the advisories for {} of {}", ecosystem, to_string(time)));
  for (const PackageRecord& package : receipt.packages) {
    lines.add("package", fmt::format("{}, {}{}{}", package.purl, to_string(package.digest),
                                     package.advisories.empty() ? "" : ", with ",
                                     join(package.advisories, ", ")));
  }
  for (const NetworkDecision& decision : receipt.decisions) lines.add("network", text_of(decision));
  if (receipt.unlisted_decisions > 0)
    lines.add("network", count_of(receipt.unlisted_decisions, "more decision"));
}

void add_steps(Lines& lines, const SessionAccount& session) {
  for (const StepRecord& step : session.steps) {
    const auto code = step.exit_code ? step.exit_code : step.signal;
    lines.add("step", fmt::format("{}: {} {}: {}{}", step.number, name_in(step.kind),
                                  shell_words(step.words), name_in(step.end),
                                  code ? fmt::format(" ({})", *code) : ""));
  }
  if (session.unlisted_steps > 0)
    lines.add("step", fmt::format("and {} more", session.unlisted_steps));
  for (const ExportRecord& record : session.exports) {
    for (const auto& [file, digest] : record.outputs) {
      if (digest)
        lines.add("export",
                  fmt::format("{}: {}, {}", record.number, file.path, to_string(*digest)));
    }
  }
}

void add_identity(Lines& lines, const Receipt& receipt) {
  lines.add("job", receipt.job_id.value_or(""));
  if (!receipt.policy.empty()) lines.add("policy", receipt.policy + " " + receipt.policy_version);
  lines.add("bundle", text_of(receipt.bundle_digest));
  lines.add("request", text_of(receipt.request_digest));
  if (receipt.boundary != BoundaryKind::process)
    lines.add("boundary", std::string(to_string(receipt.boundary)));
  lines.add("guest", text_of(receipt.guest_digest));
  lines.add("image", text_of(receipt.image_digest));
  for (const auto& [name, layer] : receipt.layers)
    lines.add("layer",
              fmt::format("{}: {}, from job {}", name, to_string(layer.digest), layer.job_id));
  if (const auto& origin = receipt.origin)
    lines.add("proposed", fmt::format("by {} of tenant {}, as {}", origin->caller, origin->tenant,
                                      origin->correlation_id));
  lines.add("command", shell_words(receipt.command));
  lines.add("program", text_of(receipt.program_digest));
  if (receipt.code) lines.add("code", text_of(*receipt.code));
  for (const auto& [name, files] : receipt.inputs) lines.add("input", name + ": " + text_of(files));
  lines.add("stdin", text_of(receipt.stdin_digest));
  if (receipt.self_approved) lines.add("approved", "by nobody but the caller (self-approved)");
  for (const auto& [key, role] : receipt.bundle_signers) lines.add("published", role + " " + key);
  for (const auto& [key, role] : receipt.approvers) lines.add("approved", role + " " + key);
  lines.add("host", receipt.host);
  lines.add("time", to_string(receipt.started) + " to " + to_string(receipt.ended));
}

}  // namespace

std::string summarise_receipt(const Receipt& receipt) {
  Lines lines;
  const bool has_failed = !receipt.accepted && receipt.termination.reason != EndReason::refused;
  if (has_failed) {
    lines.add("verdicts", verdicts_text(receipt.verdicts));
    add_causes(lines, receipt);
    add_failed_requests(lines, receipt);
  }
  add_findings(lines, receipt, summary_rows);
  if (has_failed) add_pointers(lines, receipt);
  add_aftermath(lines, receipt);
  return headline(receipt) + lines.text();
}

std::string describe_receipt(const Receipt& receipt) {
  Lines lines;
  add_identity(lines, receipt);
  lines.add("verdicts", verdicts_text(receipt.verdicts));
  if (receipt.termination.reason != EndReason::refused) {
    const Usage& usage = receipt.usage;
    lines.add("ended", to_string(receipt.termination.reason));
    lines.add("usage", fmt::format("{} ms, {} ms of CPU, {} bytes of memory at the peak",
                                   usage.wall.count(), usage.cpu.count(), usage.peak_memory.bytes));
    lines.add("enforced", join(receipt.enforced, ", "));
    lines.add("unobserved", join(receipt.unobserved, ", "));
  }
  if (receipt.session) add_steps(lines, *receipt.session);
  add_network(lines, receipt);
  add_causes(lines, receipt);
  add_denials(lines, receipt);
  add_findings(lines, receipt, SIZE_MAX);
  for (const auto& [file, digest] : receipt.outputs) {
    if (digest)
      lines.add("exported",
                fmt::format("{}, {} bytes, {}", file.path, file.size.bytes, to_string(*digest)));
  }
  add_aftermath(lines, receipt);
  return headline(receipt) + lines.text();
}

}  // namespace policyc::evidence
