#include "compiler/learn/trial.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "compiler/backend/bundle.h"
#include "compiler/prove/prove.h"
#include "runtime/format/envelope.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr Size result_file_limit = mebibytes(256);
constexpr Size room_for_outputs = mebibytes(256);
constexpr std::uint64_t room_for_files = 10'000;

class TrialFolder {
 public:
  TrialFolder() {
    const char* base = std::getenv("TMPDIR");  // NOLINT(concurrency-mt-unsafe): one thread
    path_ = join_path(base != nullptr && *base == '/' ? base : "/tmp", "policyc-learn-XXXXXX");
    is_made_ = mkdtemp(path_.data()) != nullptr;
  }
  TrialFolder(const TrialFolder&) = delete;
  TrialFolder& operator=(const TrialFolder&) = delete;
  ~TrialFolder() {
    if (is_made_) std::ignore = remove_tree(path_);
  }

  [[nodiscard]] bool is_made() const { return is_made_; }
  std::string operator/(std::string_view name) const { return join_path(path_, name); }

 private:
  std::string path_;
  bool is_made_ = false;
};

// Its one `allow` is also denied, so the broker records every request and forwards none.
NetworkBlock closed_network(const Policy& policy) {
  return {.name = "learning",
          .purpose = {"Record the hosts that the job asks for"},
          .host = {"learning.invalid"},
          .protocol = {Protocol::https},
          .port = {443},
          .allow = {{{"GET"}, {"/"}}},
          .deny = {{{"GET"}, {"/**"}}},
          .requests = {1},
          .download = {kibibytes(1)},
          .response = {kibibytes(1)},
          .expires = policy.limits.time};
}

Result<Bundle> observing_bundle(Policy policy) {
  const auto is_in_the_way = [](const PathRule& rule) {
    return is_within(resolver_settings_path, rule.path) ||
           is_within(job_authority_folder, rule.path) || is_within(rule.path, job_authority_folder);
  };
  if (policy.networks.empty() && std::ranges::none_of(policy.paths, is_in_the_way))
    policy.networks.push_back(closed_network(policy));
  Bundle bundle = TRY(generate_bundle(policy));
  for (Mount& mount : bundle.mounts) {
    if (mount.kind != MountKind::output) continue;
    mount.size.bytes += room_for_outputs.bytes;
    mount.files += room_for_files;
  }
  return bundle;
}

// Gives the notes about files that were left out.
Result<std::vector<std::string>> write_approved(const Bundle& bundle, const Proposal& proposal,
                                                const TrialFolder& folder) {
  Envelope published{std::string(bundle_payload_type), encode_bundle(bundle)};
  const FrozenJob job =
      TRY(freeze_job(proposal, bundle, digest_of(published.payload), current_time()));
  Envelope request{.payload_type = std::string(request_payload_type),
                   .payload = encode_request(job.request),
                   .hints = to_json(job.locations)};
  const PrivateKey key = PrivateKey::generate();
  published.sign(key);
  request.sign(key);
  TRY(replace_file(folder / "bundle", encode_envelope(published)));
  TRY(replace_file(folder / "request", encode_envelope(request)));
  TRY(replace_file(folder / "key", key.public_key().pem()));
  return job.notes;
}

// It stays in our process group, so that Ctrl-C stops the job and we live to clean up.
Result<> run_and_wait(const std::vector<std::string>& words, const std::string& log_path) {
  const Fd log = TRY(open_file(log_path, O_WRONLY | O_CREAT, 0600));
  const auto pointers = as_argument_vector(words);
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start policyrun");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    dup2(log.get(), STDERR_FILENO);
    execv(pointers.front(), pointers.data());
    _exit(127);
  }
  const auto before = std::signal(SIGINT, SIG_IGN);
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  static_cast<void>(std::signal(SIGINT, before));
  return {};
}

Result<std::vector<TriedPath>> read_paths(const std::string& file) {
  const Json list = TRY(parse_json(TRY(read_file(file, result_file_limit))));
  if (list.if_array() == nullptr) return fail("policyrun's list of paths is not a list");
  std::vector<TriedPath> paths;
  for (const Json& entry : *list.if_array()) {
    const Json* path = entry.find("path");
    const Json* use = entry.find("use");
    if (path != nullptr && use != nullptr && path->if_string() != nullptr &&
        use->if_string() != nullptr)
      paths.push_back({*path->if_string(), *use->if_string()});
  }
  return paths;
}

}  // namespace

Result<Trial> run_trial(const CompiledPolicy& compiled, const SampleJob& job, Watching watching) {
  const bool is_observed = watching == Watching::observed;
  const Bundle bundle = is_observed ? TRY(observing_bundle(compiled.policy)) : compiled.bundle;
  TRY(prove_bundle(compiled.policy, bundle));
  const TrialFolder folder;
  if (!folder.is_made()) return fail_errno("cannot make a temporary folder");
  auto notes = TRY(write_approved(bundle, job.proposal, folder));

  const std::string program = join_path(TRY(program_folder()), "policyrun");
  if (!path_exists(program)) return fail("{} must be installed beside policyc", program);
  std::vector<std::string> words{
      program, "run", folder / "bundle", folder / "request", "--self-approved-key", folder / "key"};
  for (const std::string name : {"out", "receipt", "stdout", "stderr"})
    words.insert(words.end(), {"--" + name, folder / name});
  if (is_observed) words.insert(words.end(), {"--paths-tried", folder / "paths"});
  words.insert(words.end(), job.runtime_options.begin(), job.runtime_options.end());
  TRY(run_and_wait(words, folder / "log"));

  const auto envelope = read_envelope(folder / "receipt", receipt_payload_type);
  if (!envelope) {
    return fail("the job left no receipt: {}",
                trim(read_file(folder / "log", mebibytes(1)).value_or("")));
  }
  Trial trial{.receipt = TRY(parse_statement(TRY(parse_json(envelope->payload))))};
  trial.notes = std::move(notes);
  const Termination& end = trial.receipt.termination;
  if (end.reason == EndReason::refused || end.reason == EndReason::stopped ||
      end.reason == EndReason::uncertain)
    return fail("the job did not run to its end: {}", end.detail);
  trial.standard_output = TRY(read_file(folder / "stdout", result_file_limit));
  trial.standard_error = TRY(read_file(folder / "stderr", result_file_limit));
  if (is_observed) trial.paths = TRY(read_paths(folder / "paths"));
  return trial;
}

}  // namespace policyc::compiler
