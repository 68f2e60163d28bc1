#include "compiler/analysis/startable.h"

#include <algorithm>

#include "compiler/analysis/path_search.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"

namespace policyc::compiler {
namespace {

std::string hint_to_execute(const Mount& mount) {
  switch (mount.kind) {
    case MountKind::code:
      return "add `execute \"/code\"` to a `filesystem` block, or run an interpreter";
    case MountKind::input:
    case MountKind::layer:
    case MountKind::scratch:
      return fmt::format("set `executable = true` for `{}`", mount.path);
    case MountKind::image:
    case MountKind::host:
      return fmt::format("mount `{}` with `execute` instead of `read`", mount.path);
    default:
      return fmt::format("nothing at `{}` can be executed; name another program", mount.path);
  }
}

Diagnostic run_error(const RunRule& program, const JobTree& tree) {
  Diagnostic error{Code::run_not_executable, program.origin.span,
                   fmt::format("no `execute` rule covers `{}`", program.value),
                   "mount its folder with `execute` in a `filesystem` block, and do not hide it"};
  if (const auto readable = find_job_path(tree, program.value, Access::read)) {
    error.hint = hint_to_execute(readable->by->mount);
    if (readable->by->origin.is_written()) {
      error.notes.push_back({readable->by->origin.span, "this lets the job read it, but no more"});
    }
  }
  return error;
}

// Scratch and /out start empty, so there is no folder beneath them to start in.
bool can_be_folder(const JobTree& tree, JobTree::Place place) {
  const auto& visible = tree.node(place.node).visible;
  if (visible.empty()) return place.depth == 0;
  switch (visible.front()->mount.kind) {
    case MountKind::scratch:
    case MountKind::output:
      return place.depth == 0;
    case MountKind::device:
    case MountKind::generated:
    case MountKind::hidden:
    case MountKind::link:
      return false;
    default:
      return true;
  }
}

std::optional<Diagnostic> check_workdir(const Policy& policy, const JobTree& tree) {
  const Setting<std::string>& workdir = policy.process.workdir;
  const auto place = tree.follow(workdir.value, {});
  if (place && can_be_folder(tree, *place)) return std::nullopt;
  if (workdir.origin.is_written()) {
    return Diagnostic{Code::workdir_unmounted, workdir.origin.span,
                      fmt::format("the working folder `{}` is not mounted", workdir.value),
                      "mount it in a `filesystem` block, or name a folder such as \"/code\""};
  }
  if (policy.process.run.empty()) return std::nullopt;
  return Diagnostic{
      Code::workdir_unmounted, policy.origin.span,
      fmt::format("the default working folder `{}` is not mounted", workdir.value),
      "add `use base.system` or a `scratch` for it, or set `workdir` in a `process` block"};
}

std::string hint_for(const ProcessBlock& process, bool can_be_found) {
  if (process.run.empty())
    return "name the program in its policy: `process { run \"/usr/bin/…\" }`";
  if (!can_be_found) return "its policy sets no PATH, so give the program's full path";
  return "its `run` rules allow " +
         shortened(join(command_lines(process_rules_of(process)), ", "), 200);
}

}  // namespace

Diagnostics check_startable(const Policy& policy, const JobTree& tree) {
  Diagnostics found;
  if (policy.process.run.empty()) {
    found.push_back({Code::nothing_to_run, policy.origin.span,
                     fmt::format("policy `{}` has nothing to run", policy.name),
                     "name the entry program: `process { run \"/usr/bin/…\" }`"});
  }
  for (const RunRule& program : policy.process.run) {
    if (!find_job_path(tree, program.value, Access::execute)) {
      found.push_back(run_error(program, tree));
    }
  }
  if (auto error = check_workdir(policy, tree)) found.push_back(std::move(*error));
  return found;
}

Policy with_inputs_of(const Policy& job, const VerifierBlock& verifier) {
  Policy policy = verifier.policy;
  for (const InputBlock& input : job.inputs)
    policy.inputs.push_back({.name = input.name, .origin = input.origin});
  for (const FetchBlock& fetch : job.fetches)
    policy.inputs.push_back({.name = fetch.name, .origin = fetch.origin});
  policy.inputs.push_back({.name = "outputs", .origin = verifier.origin});
  std::ranges::sort(policy.inputs, {}, &InputBlock::name);
  return policy;
}

Diagnostics check_command(const VerifierBlock& verifier) {
  const ProcessBlock& process = verifier.policy.process;
  const std::string& word = verifier.command.value.front();
  const ProcessRules rules = process_rules_of(process);
  const std::vector<std::string> paths = paths_named_by(word, rules);
  const auto is_allowed = [&](const std::string& path) {
    return check_command_rules(verifier.command.value, path, rules).has_value();
  };
  if (!word.empty() && std::ranges::any_of(paths, is_allowed)) return {};
  return {
      {Code::bad_verifier, verifier.command.origin.span,
       fmt::format("the verifier's policy does not let it start with `{}`", shortened(word, 60)),
       hint_for(process, !paths.empty())}};
}

}  // namespace policyc::compiler
