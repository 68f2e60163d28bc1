#include "compiler/learn/trial.h"

#include <algorithm>

#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

constexpr Size room_for_outputs = mebibytes(256);
constexpr std::uint64_t room_for_files = 10'000;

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

Result<std::vector<TriedPath>> read_paths(const std::string& text) {
  const Json list = TRY(parse_json(text));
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
  SampleRun run;
  TRY(run.freeze(proved, {job.proposal, job.allow_degraded, is_observed}));
  Trial trial{.receipt = TRY(run.run()), .notes = run.notes()};
  const Termination& end = trial.receipt.termination;
  if (end.reason == EndReason::refused || end.reason == EndReason::stopped ||
      end.reason == EndReason::uncertain)
    return fail("the job did not run to its end: {}", end.detail);
  trial.standard_output = TRY(run.read("stdout"));
  trial.standard_error = TRY(run.read("stderr"));
  if (is_observed) trial.paths = TRY(read_paths(TRY(run.read("paths"))));
  return trial;
}

}  // namespace policyc::compiler
