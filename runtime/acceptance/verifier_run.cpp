#include "runtime/acceptance/verifier_run.h"

#include <fcntl.h>

#include <algorithm>

#include "runtime/runner/entry_check.h"
#include "runtime/runner/staging.h"
#include "runtime/supervisor/side_sandbox.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::acceptance {
namespace {

constexpr std::size_t quoted_log_length = 500;

Request with_fetched(Request request, const Receipt& receipt) {
  for (const FetchedFile& file : receipt.fetched) {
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

Result<> stage_outputs(const Receipt& receipt, int folder, sandbox::Sandbox& sandbox) {
  for (const auto& [file, digest] : receipt.outputs) {
    if (file.status != FileStatus::passed) continue;
    if (!is_normal_relative(file.path)) return fail("the inspector passed the path {}", file.path);
    const Fd source = TRY(open_beneath(folder, file.path, O_RDONLY | O_NONBLOCK));
    TRY(measure_file(source.get(), file.size,
                     TRY(sandbox.stage_file("/in/outputs/" + file.path, false)).get()));
  }
  return {};
}

Result<> stage(const Verifier& verifier, const VerifiedJob& job, const Receipt& receipt,
               sandbox::Sandbox& sandbox) {
  // The execute bit does nothing unless the verifier's policy says `execute "/code"`.
  for (const FrozenFile& file : verifier.code) {
    TRY(write_all(TRY(sandbox.stage_file("/code/" + file.name, true)).get(), file.content));
  }
  FileLocations locations;
  for (const auto& [name, folder] : job.inputs)
    locations.inputs[name] = {descriptor_path(folder.get())};
  TRY(runner::stage_inputs(job.request, std::move(locations), sandbox));
  return stage_outputs(receipt, job.output_folder, sandbox);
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

Result<> run(const Verifier& verifier, const VerifiedJob& job, Receipt& receipt,
             supervisor::StopRequests& stop_requests) {
  if (const auto& cause = stop_requests.check()) return fail("{}", *cause);
  const Bundle bundle = with_inputs(verifier.bundle, job.request);
  const EntryProgram& entry = job.request.verifier_entries.at(verifier.name);
  sandbox::SandboxPlan plan = supervisor::side_plan(job.plan, bundle, verifier.command, entry.path);
  plan.image_root = job.images.root_of(bundle.image_digest);
  supervisor::SideSandbox side(std::move(plan), receipt);
  TRY(stage(verifier, job, receipt, *TRY(side.prepare())));
  TRY(runner::EntryCheck().check(entry, TRY(side.seal())->program.get()));
  supervisor::LogSink log;
  const supervisor::Observation seen = TRY(side.run(log, log, stop_requests));
  return judge_run(seen, log);
}

}  // namespace

Result<ApprovedInputs> keep_approved_inputs(const admission::AdmittedJob& job, sandbox::Sandbox& sandbox) {
  ApprovedInputs inputs;
  for (const auto& [name, files] : job.request.inputs)
    inputs[name] = TRY(sandbox.staged_folder("/in/" + name));
  for (const FetchRule& fetch : job.bundle.broker.fetches)
    inputs[fetch.name] = TRY(sandbox.staged_folder("/in/" + fetch.name));
  return inputs;
}

PostconditionResult run_verifier(const Verifier& verifier, const VerifiedJob& job, Receipt& receipt,
                                 supervisor::StopRequests& stop_requests) {
  const Request request = with_fetched(job.request, receipt);
  const Result<> passed =
      run(verifier, {request, job.plan, job.inputs, job.output_folder, job.images}, receipt,
          stop_requests);
  return {"verify " + verifier.name, verifier.rule, passed.has_value(),
          passed ? "" : passed.error().message};
}

}  // namespace policyc::acceptance
