#include "compiler/testing/live/probe_job.h"

#include <algorithm>
#include <tuple>

#include "runtime/base/libexec.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// No policy can give an input this name.
constexpr const char* probe_input = "policyc-probe";
constexpr const char* probe_program = "/in/policyc-probe/policyc-probe";
constexpr Size probe_room = mebibytes(64);

InputBlock plain_input(const std::string& name) {
  return {.name = name, .files = {{"**"}}, .count = {{0, 1}}, .size = {probe_room}};
}

Policy with_probe(Policy policy) {
  for (InputBlock& input : policy.inputs) input.count.value.least = 0;
  for (const FetchBlock& fetch : policy.fetches) policy.inputs.push_back(plain_input(fetch.name));
  policy.inputs.push_back(plain_input(probe_input));
  policy.inputs.back().executable.value = true;
  std::ranges::sort(policy.inputs, {}, &InputBlock::name);
  for (NetworkBlock& network : policy.networks) {
    network.credential = {};
    network.packages.reset();
  }
  for (LayerBlock& layer : policy.layers) layer.optional.value = true;
  policy.layer_outputs.clear();
  policy.fetches.clear();
  policy.secrets.clear();
  policy.outputs.clear();
  policy.expectations.clear();
  policy.verifiers.clear();
  policy.endings.clear();
  policy.process.run = {{probe_program}};
  policy.process.stdin_limit.value = probe_room;
  Limits& limits = policy.limits.values;
  limits.memory = std::max(limits.memory, mebibytes(512));
  limits.log = probe_room;
  limits.time = limits.cpu_time = seconds(120);
  limits.cpu_millicores = std::max<std::uint64_t>(limits.cpu_millicores, 1000);
  limits.open_files = std::max<std::uint64_t>(limits.open_files, 16);
  return policy;
}

std::vector<std::uint32_t> halves_of(const SyscallData& call) {
  std::vector<std::uint32_t> halves{std::to_underlying(call.number)};
  for (const std::uint64_t argument : call.arguments) {
    halves.push_back(static_cast<std::uint32_t>(argument >> 32));
    halves.push_back(static_cast<std::uint32_t>(argument));
  }
  return halves;
}

// Takes from `task` what it has answered.
Result<> run_once(const ProvedBundle& proved, const SampleJob& job, ProbeTask& task,
                  Sightings& seen) {
  TRY(replace_file(*job.proposal.standard_input, canonical_json(encode(task))));
  SampleRun run;
  TRY(run.freeze(proved, job));
  const Termination end = TRY(run.run()).termination;
  const bool was_killed = end.reason == EndReason::syscall;
  if (!was_killed && end.exit_code != 0) {
    const std::string said(trim(run.read("stderr").value_or("")));
    return fail("{}", said.empty() ? end.detail : shortened(said, 500));
  }
  const std::string printed = TRY(run.read("stdout"));
  std::vector<std::string_view> lines = split(printed, '\n');
  lines.pop_back();
  const std::size_t asked = task.paths.size() + task.calls.size();
  if (lines.size() < task.paths.size() ||
      (was_killed ? lines.size() >= asked : lines.size() != asked))
    return fail("the probe did not finish: {}", end.detail);
  const std::size_t known = seen.errors.size();
  for (std::size_t index = 0; index < lines.size(); ++index) {
    if (index < task.paths.size()) {
      seen.paths.push_back(TRY(decode_text<PathSighting>(lines[index])));
    } else {
      seen.errors.emplace_back(parse_unsigned(lines[index]).value_or(0));
    }
  }
  if (was_killed) seen.errors.emplace_back();
  task.paths.clear();
  task.calls.erase(task.calls.begin(),
                   task.calls.begin() + static_cast<std::ptrdiff_t>(seen.errors.size() - known));
  return {};
}

}  // namespace

Result<Sightings> probe_sandbox(const Policy& policy, const SampleJob& host,
                                std::vector<std::string> paths,
                                const std::vector<SyscallData>& calls) {
  const CompiledPolicy compiled =
      TRY(CompiledPolicy::generate(with_probe(policy), SeccompBackend::builtin));
  const ProvedBundle proved = TRY(TRY(compiled.prove()).for_probe());
  ProbeTask task{.paths = std::move(paths),
                 .sees_outer_filters = !traits_of(policy.boundary.value).has_own_kernel};
  std::ranges::transform(calls, std::back_inserter(task.calls), halves_of);

  SampleJob job = host;
  job.proposal.command = {probe_program};
  job.proposal.inputs[probe_input] = {TRY(real_path(TRY(find_helper_program("probe"))))};
  const std::string folder = TRY(make_temporary_folder("probe"));
  job.proposal.standard_input = join_path(folder, "task.json");
  Sightings seen;
  Result<> ran;
  while (ran && (!task.paths.empty() || !task.calls.empty()))
    ran = run_once(proved, job, task, seen);
  std::ignore = remove_tree(folder);
  TRY(ran);
  return seen;
}

}  // namespace policyc::compiler
