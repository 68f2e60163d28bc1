// The account of one attempt to run a job: the predicate of an in-toto Statement.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/format/digest.h"
#include "runtime/format/inspection.h"
#include "runtime/format/json.h"

namespace policyc {

enum class Verdict : std::uint8_t { skipped, pass, fail };

struct Verdicts {
  Verdict execution = Verdict::skipped;
  Verdict compliance = Verdict::skipped;
  Verdict outputs = Verdict::skipped;
  Verdict postconditions = Verdict::skipped;
};

enum class EndReason : std::uint8_t {
  exited,
  signalled,
  syscall,
  time,
  cpu_time,
  memory,
  log,
  stopped,
  refused,
  uncertain,
};

struct Termination {
  EndReason reason = EndReason::uncertain;
  std::optional<std::int64_t> exit_code{};
  std::optional<std::int64_t> signal{};
  std::string detail{};
};

enum class DenialKind : std::uint8_t { syscall };

// Denied calls that one rule decided and one line would allow.
struct Denial {
  DenialKind kind = DenialKind::syscall;
  std::string what;  // "socket"
  std::string call;  // the first of them, with its arguments
  std::string rule;  // "x.policy:12", "default" or "unknown syscall"
  std::string reason{};
  std::string action;        // "kill", or the errno's name
  std::string allowed_by{};  // the smallest rule that would allow them
  std::uint64_t count = 0;
  bool dangerous = false;  // a policy could allow it only with a reason
};

struct LimitEvent {
  std::string limit;  // a setting's name, "scratch" or "output"
  std::uint64_t allowed = 0;
  std::uint64_t peak = 0;
  std::string unit;  // "bytes", "files", "processes" or "ms"
  std::string path{};
};

struct Usage {
  Duration wall;
  Duration cpu;
  Size peak_memory;
  std::uint64_t peak_processes = 0;
  Size log;
};

struct Signer {
  std::string key_id;
  std::string role;
};

struct FilesSummary {
  Digest digest;  // of the request's list
  std::uint64_t files = 0;
  Size size;
};

struct OutputRecord {
  InspectedFile file;
  std::optional<Digest> digest{};  // exactly if it was exported
};

// The evidence log's last record when the receipt was signed.
struct LogHead {
  std::uint64_t sequence = 0;
  Digest digest;
};

struct Receipt {
  std::string attempt;  // a refused request can be tried again, so a job may have several
  std::string host;     // the signing key's id
  // These are known as far as admission got.
  std::optional<std::string> job_id;
  std::optional<Digest> request_digest;
  std::optional<Digest> bundle_digest;
  std::string policy;
  std::string policy_version;
  std::vector<std::string> command;
  std::optional<Digest> program_digest;
  std::optional<FilesSummary> code;
  std::map<std::string, FilesSummary> inputs;
  std::optional<Digest> stdin_digest;
  std::vector<Signer> bundle_signers;
  std::vector<Signer> approvers;

  bool accepted = false;
  bool self_approved = false;
  Timestamp started;
  Timestamp ended;
  Verdicts verdicts;
  Termination termination;
  std::vector<Denial> denials;
  std::uint64_t unlisted_denials = 0;  // calls beyond the bound on `denials`
  std::vector<LimitEvent> limit_events;
  Usage usage;
  std::vector<std::string> enforced;
  std::vector<std::string> degraded;
  std::vector<OutputRecord> outputs;
  std::vector<std::string> output_findings;
  std::vector<PostconditionResult> postconditions;
  std::optional<std::string> exported_to;
  std::optional<std::string> quarantine;
  bool cleanup_confirmed = false;
  std::string cleanup_detail;
  std::optional<LogHead> log_head;  // none if the log could not be written
};

std::string_view to_string(Verdict verdict);
std::string_view to_string(EndReason reason);

// The predicate alone.
Json to_json(const Receipt& receipt);
Result<Receipt> parse_predicate(const Json& predicate);
// The whole Statement, whose canonical form is the signed payload.
Json statement_of(const Receipt& receipt);
Result<Receipt> parse_statement(const Json& statement);

}  // namespace policyc
