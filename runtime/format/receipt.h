// The account of one attempt to run a job: the predicate of an in-toto Statement.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/json.h"
#include "runtime/format/boundary_kind.h"
#include "runtime/format/contracts.h"
#include "runtime/format/layer_rules.h"
#include "runtime/format/package_rules.h"
#include "runtime/format/postcondition.h"
#include "runtime/format/proposal_origin.h"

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
  folder,  // a scratch folder, a writable input or /out passed its allowance
};

struct Termination {
  EndReason reason = EndReason::uncertain;
  std::optional<std::int64_t> exit_code{};
  std::optional<std::int64_t> signal{};
  std::string detail{};
};

enum class DenialKind : std::uint8_t { syscall, network, dns };

// Denied calls that one rule decided and one line would allow.
struct Denial {
  DenialKind kind = DenialKind::syscall;
  std::string what;  // "socket", or a host
  std::string call;  // the first of them, with its arguments
  std::string rule;  // "x.policy:12", "default" or "unknown syscall"
  std::string reason{};
  std::string action;        // "kill", the errno's name, "403" or "NXDOMAIN"
  std::string allowed_by{};  // the smallest rule that would allow them
  std::uint64_t count = 0;
  bool dangerous = false;  // a policy could allow it only with a reason
};

enum class CauseKind : std::uint8_t {
  denial,
  missing_path,
  hidden_path,
  left_out,
  read_only,
  not_executable,
  no_network,
  no_terminal,
};

enum class Likelihood : std::uint8_t { likely, possible };

// A way in which the sandbox may have made a job fail. The job chose `subject`, and so a part of
// `allowed_by` if that `quotes_job`. All other words are the runtime's or the policy's.
struct Cause {
  CauseKind kind = CauseKind::denial;
  Likelihood likelihood = Likelihood::likely;
  std::string explanation{};
  std::string subject{};     // a path or a host
  std::string rule{};        // the line of the policy that decides, if one does
  std::string allowed_by{};  // a whole statement for the policy
  bool quotes_job = false;
  std::string advice{};
  std::optional<std::uint64_t> denial{};  // an index into the receipt's `denials`
};

struct LimitEvent {
  std::string limit;  // a setting's name, "scratch", "output", "outer_memory" or "outer_processes"
  std::uint64_t allowed = 0;
  std::uint64_t peak = 0;
  std::string unit;  // "bytes", "files", "processes", "requests" or "ms"
  std::string path{};
  std::string network{};  // the block whose quota it is
};

// Those with one command line that outlived the job's first process by more than `grace`.
struct KilledProcess {
  std::string command;
  std::uint64_t count = 0;
};

// A job's request, one hop of a `fetch`, or a question to the resolver.
enum class DecisionKind : std::uint8_t { request, fetch, name };

// What the broker did with `count` requests that differ only in their bytes.
struct NetworkDecision {
  DecisionKind kind = DecisionKind::request;
  std::string method{};
  std::string host{};  // empty if the request could not be read that far
  std::string url{};
  bool allowed = false;
  std::string rule{};        // "x.policy:12", or "default"
  std::string reason{};      // the rule's own
  std::string detail{};      // why it was refused, failed or was cut off
  std::string address{};     // the one connected to, or refused
  std::string credential{};  // the name of the secret that was added
  std::uint64_t status = 0;  // of the upstream's answer; 0 if none came
  Size sent{};               // of bodies, as is the next
  Size received{};
  std::uint64_t count = 1;
};

// A request that may have changed something, and got no answer.
struct UncertainEffect {
  std::string method;
  std::string url;
  std::string rule;
  std::string cause;
};

struct CredentialRecord {
  std::string secret;
  std::string source;  // "env", "file" or "command"
  std::string id{};    // what the `issue` and `revoke` commands were told
  std::optional<Timestamp> issued{};
  std::optional<Timestamp> revoked{};
  std::string detail{};  // why it was not issued, or not revoked
};

struct FetchedFile {
  std::string name;  // of the block
  std::string url;
  std::string path;  // in the job
  Digest digest;
  Size size;
};

struct Usage {
  Duration wall{};
  Duration cpu{};
  Size peak_memory;
  std::uint64_t peak_processes = 0;
  Size log;
  std::uint64_t network_requests = 0;  // the job's own that were forwarded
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

// A `discarded` file was undeclared. A `held` one failed, where `invalid_files = discard`.
enum class FileStatus : std::uint8_t { passed, rejected, discarded, held };

struct InspectedFile {
  std::string path;  // relative to /out; made printable if that is why it did not pass
  Size size{};
  FileStatus status = FileStatus::rejected;
  std::vector<std::string> outputs{};  // the names of the contracts that it matches
  std::vector<std::string> findings{};
  bool executable = false;  // it has an execute bit, and each of its contracts permits that
};

struct Leak {
  std::string secret;
  std::string place;  // "stdout", "stderr", or a path in the job
};

struct OutputRecord {
  InspectedFile file;
  std::optional<Digest> digest{};  // exactly if it was exported
};

enum class StepKind : std::uint8_t {
  command,
  cell,
  write,
  edit,
  read,
  list,
  port,
  input,
  signal,
  network,
  stat,
  make_folder,
  move,
  remove,
  watch,
  end_context
};

// `error` is a cell's exception. `failed` is any other step that could not do its work.
enum class StepEnd : std::uint8_t { unfinished, done, exited, signalled, time, error, failed };

struct StepRecord {
  std::uint64_t number = 0;  // from 1
  Digest digest{};           // of the signed step, which also names the one before it
  StepKind kind = StepKind::command;
  std::vector<std::string> words{};  // the start of its command, code or paths
  std::vector<Signer> signers{};     // only where they are not those of the step before
  Timestamp started{};
  Duration took{};
  StepEnd end = StepEnd::unfinished;
  std::optional<std::int64_t> exit_code{};
  std::optional<std::int64_t> signal{};
  // What the whole sandbox met since a step last ended.
  std::vector<Denial> denials{};
  std::vector<LimitEvent> limit_events{};
};

// One export from a session that went on. It is also signed by itself.
struct ExportRecord {
  std::string job_id{};
  std::string attempt{};
  std::uint64_t number = 0;  // from 1
  Digest after{};            // the last step before it, or else the request
  Timestamp time{};
  std::vector<OutputRecord> outputs{};
  std::vector<std::string> findings{};
};

struct SessionAccount {
  std::string id{};
  std::vector<StepRecord> steps{};
  std::uint64_t unlisted_steps = 0;
  std::optional<Digest> last_step{};
  std::vector<ExportRecord> exports{};
  Size uploaded{};
  Size downloaded{};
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
  BoundaryKind boundary = BoundaryKind::process;
  std::optional<Digest> image_digest;
  std::optional<Digest> guest_digest{};
  std::map<std::string, UsedLayer> layers;
  std::vector<std::string> command;
  std::optional<Digest> program_digest;
  std::optional<FilesSummary> code;
  std::map<std::string, FilesSummary> inputs;
  std::optional<Digest> stdin_digest;
  std::vector<Signer> bundle_signers;
  std::vector<Signer> approvers;
  std::optional<ProposalOrigin> origin{};

  bool accepted = false;
  bool self_approved = false;
  Timestamp started;
  Timestamp ended;
  Verdicts verdicts;
  Termination termination;
  std::vector<Denial> denials;
  std::uint64_t unlisted_denials = 0;  // calls beyond the bound on `denials`
  std::vector<Cause> causes;
  std::vector<LimitEvent> limit_events;
  std::vector<KilledProcess> killed_processes;
  std::vector<NetworkDecision> decisions;
  std::uint64_t unlisted_decisions = 0;  // beyond the bound on `decisions`
  std::vector<UncertainEffect> uncertain_effects;
  std::vector<CredentialRecord> credentials;
  std::vector<FetchedFile> fetched;
  // Those that the job downloaded. If it made a layer, also those of the layers that it used.
  std::vector<PackageRecord> packages;
  std::map<std::string, Timestamp> advisories;  // by ecosystem, the time of the database used
  std::vector<Leak> leaks;
  Usage usage;
  std::vector<std::string> enforced;
  std::vector<std::string> degraded;
  std::vector<std::string> unobserved;  // what this boundary enforces but cannot report
  std::vector<OutputRecord> outputs;
  std::vector<std::string> output_findings;
  std::vector<MadeLayer> made_layers;
  std::vector<PostconditionResult> postconditions;
  std::optional<std::string> exported_to;
  std::optional<std::string> quarantine;
  bool cleanup_confirmed = false;
  std::string cleanup_detail;
  std::optional<SessionAccount> session;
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
