#include "runtime/acceptance/verifiers.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/staging/staging.h"

namespace policyc::acceptance {
namespace {

constexpr std::size_t quoted_log_length = 500;

// To a verifier, a fetched file is one more input.
Request with_fetched(Request request, const std::vector<FetchedFile>& fetched) {
  for (const FetchedFile& file : fetched) {
    request.inputs[file.name] = {
        {.name = base_name(file.path), .size = file.size, .digest = file.digest}};
  }
  return request;
}

Bundle with_inputs(Bundle bundle, const Request& request) {
  const auto add = [&](const std::string& name) {
    bundle.mounts.push_back({MountKind::input, "/in/" + name, name});
  };
  for (const auto& [name, files] : request.inputs) add(name);
  add("outputs");
  return bundle;
}

Result<> stage_outputs(const VerifiedJob& job, sandbox::Sandbox& sandbox) {
  for (const OutputRecord& output : job.outputs) {
    const InspectedFile& file = output.file;
    if (file.status != FileStatus::passed) continue;
    if (!is_normal_relative(file.path)) return fail("the inspector passed the path {}", file.path);
    const Fd source = TRY(open_beneath(job.output_folder, file.path, O_RDONLY | O_NONBLOCK));
    TRY(sandbox.stage("/in/outputs/" + file.path, false, [&](int copy) -> Result<> {
      TRY(measure_file(source.get(), file.size, copy));
      return {};
    }));
  }
  return {};
}

Result<> stage(const Verifier& verifier, const Request& request, const VerifiedJob& job,
               sandbox::Sandbox& sandbox) {
  TRY(staging::stage_frozen_code(verifier.code, sandbox));
  FileLocations locations;
  for (const auto& [name, folder] : job.inputs)
    locations.inputs[name] = {descriptor_path(folder.get())};
  TRY(staging::stage_inputs(request, locations, sandbox));
  return stage_outputs(job, sandbox);
}

std::string last_words(const supervisor::LogSink& log) {
  const std::string_view text = trim(log.collected());
  return printable(text.substr(text.size() - std::min(text.size(), quoted_log_length)));
}

Result<> judge_run(const supervisor::Observation& seen, const supervisor::LogSink& log) {
  const bool succeeded =
      seen.termination.reason == EndReason::exited && seen.termination.exit_code == 0;
  const bool was_killed = std::ranges::count(seen.denials, "kill", &Denial::action) > 0;
  if (succeeded && !was_killed && seen.limit_events.empty()) return {};
  std::vector<std::string> parts{seen.termination.detail};
  for (const LimitEvent& event : seen.limit_events)
    parts.push_back(fmt::format("it reached `{}`", event.limit));
  if (!seen.denials.empty()) parts.push_back("its first denial was " + seen.denials.front().call);
  if (const std::string words = last_words(log); !words.empty())
    parts.push_back("it printed: " + words);
  return fail("{}", join(parts, "; "));
}

Result<> run(const Verifier& verifier, const VerifiedJob& job, supervisor::Supervisor& supervisor) {
  if (const auto& cause = supervisor.stop_requests().check()) return fail("{}", *cause);
  const Request request = with_fetched(job.request, job.fetched);
  const Bundle bundle = with_inputs(verifier.bundle, request);
  const EntryProgram& entry = request.verifier_entries.at(verifier.name);
  const auto session = TRY(supervisor.open_helper(
      {.bundle = bundle, .image_root = job.images.root_of(bundle.image_digest)}));
  TRY(stage(verifier, request, job, session->sandbox()));
  const supervisor::LoadedCommand command =
      TRY(session->load({verifier.command, entry.path, entry.digest}));
  supervisor::LogSink log;
  const supervisor::Observation seen = TRY(session->run({command, log, log}));
  TRY(session->close());
  return judge_run(seen, log);
}

}  // namespace

Result<ApprovedInputs> keep_approved_inputs(const admission::AdmittedJob& job,
                                            sandbox::Sandbox& sandbox) {
  ApprovedInputs inputs;
  for (const OutputContract& output : job.bundle.outputs) {
    if (!output.changes.empty())
      inputs[output.changes] = TRY(sandbox.staged_folder("/in/" + output.changes));
  }
  if (job.bundle.verifiers.empty()) return inputs;
  for (const auto& [name, files] : job.request.inputs)
    inputs[name] = TRY(sandbox.staged_folder("/in/" + name));
  for (const FetchRule& fetch : job.bundle.broker.fetches)
    inputs[fetch.name] = TRY(sandbox.staged_folder("/in/" + fetch.name));
  return inputs;
}

PostconditionResult run_verifier(const Verifier& verifier, const VerifiedJob& job,
                                 supervisor::Supervisor& supervisor) {
  const Result<> passed = run(verifier, job, supervisor);
  return {"verify " + verifier.name, verifier.rule, passed.has_value(),
          passed ? "" : passed.error().text()};
}

}  // namespace policyc::acceptance
