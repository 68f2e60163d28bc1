#include "compiler/learn/trial.h"

#include <algorithm>
#include <cstdlib>
#include <tuple>

#include "runtime/base/path.h"
#include "runtime/client/policyrun.h"
#include "runtime/format/envelope.h"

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
  [[nodiscard]] const std::string& path() const { return path_; }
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
          .expires = {policy.limits.values.time}};
}

Result<ProvedBundle> observing_bundle(Policy policy) {
  const auto is_in_the_way = [](const PathRule& rule) {
    return is_within(resolver_settings_path, rule.path) ||
           is_within(job_authority_folder, rule.path) || is_within(rule.path, job_authority_folder);
  };
  if (policy.networks.empty() && std::ranges::none_of(policy.paths, is_in_the_way))
    policy.networks.push_back(closed_network(policy));
  CompiledPolicy compiled =
      TRY(CompiledPolicy::generate(std::move(policy), SeccompBackend::builtin));
  compiled.enlarge_output_folder(room_for_outputs, room_for_files);
  return compiled.prove();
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
  const ProvedBundle proved =
      TRY(is_observed ? observing_bundle(compiled.policy()) : compiled.prove());
  const TrialFolder folder;
  if (!folder.is_made()) return fail_errno("cannot make a temporary folder");
  const Envelope bundle = proved.envelope();
  FrozenJob frozen =
      TRY(freeze_job(job.proposal, proved.bundle(), digest_of(bundle.payload), current_time()));
  const Envelope request{.payload_type = std::string(request_payload_type),
                         .payload = encode_request(frozen.request),
                         .hints = to_json(frozen.locations)};

  client::RunCommand command{.home = job.proposal.home,
                             .out = folder / "out",
                             .receipt = folder / "receipt",
                             .standard_output = folder / "stdout",
                             .standard_error = folder / "stderr",
                             .allow_degraded = job.allow_degraded};
  command.job = TRY(client::self_approve_in_folder(bundle, request, folder.path()));
  if (is_observed) command.paths_tried = folder / "paths";
  const client::Policyrun policyrun = TRY(client::Policyrun::find());
  Trial trial{.receipt = TRY(policyrun.run_in_foreground(command))};
  trial.notes = std::move(frozen.notes);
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
