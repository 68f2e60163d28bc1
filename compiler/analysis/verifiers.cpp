#include "compiler/analysis/verifiers.h"

#include <algorithm>

#include "runtime/rules/patterns/pattern.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

// The folders in which a request looks for the word, relative to the working folder.
std::vector<std::string_view> folders_for(const std::string& word, const ProcessBlock& process) {
  if (word.contains('/')) return {"."};
  const auto search_path = process.environment.find("PATH");
  if (search_path == process.environment.end()) return {};
  return split(search_path->second.value, ':');
}

bool may_run(const std::string& path, const ProcessBlock& process) {
  return std::ranges::any_of(process.run, [&](const Setting<std::string>& pattern) {
    return pattern_matches(pattern.value, path);
  });
}

std::string hint_for(const ProcessBlock& process, bool can_be_found) {
  if (process.run.empty())
    return "name the program in its policy: `process { run \"/usr/bin/…\" }`";
  if (!can_be_found) return "its policy sets no PATH, so give the program's full path";
  std::vector<std::string> patterns;
  patterns.reserve(process.run.size());
  for (const auto& pattern : process.run) patterns.push_back(pattern.value);
  return "its `run` rules allow " + shortened(join(patterns, ", "), 200);
}

}  // namespace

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
  const auto folders = folders_for(word, process);
  const auto leads_to_program = [&](std::string_view folder) {
    return may_run(normalise_path(join_path(join_path(process.workdir.value, folder), word)),
                   process);
  };
  if (!word.empty() && std::ranges::any_of(folders, leads_to_program)) return {};
  return {
      {Code::bad_verifier, verifier.command.origin.span,
       fmt::format("the verifier's policy does not let it start with `{}`", shortened(word, 60)),
       hint_for(process, !folders.empty())}};
}

}  // namespace policyc::compiler
