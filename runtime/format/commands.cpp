#include "runtime/format/commands.h"

#include <algorithm>
#include <set>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

Duration longest_run_of(const Bundle& bundle) {
  Duration longest = bundle.limits.time + bundle.limits.grace;
  for (const Verifier& verifier : bundle.verifiers) longest += longest_run_of(verifier.bundle);
  return longest;
}

}  // namespace

std::vector<std::string> entry_programs(const ProcessRules& process) {
  std::set<std::string> programs(process.run.begin(), process.run.end());
  for (const CommandRule& rule : process.commands) programs.insert(rule.program);
  return {programs.begin(), programs.end()};
}

std::vector<std::string> command_lines(const ProcessRules& process) {
  std::vector<std::string> lines = process.run;
  for (const CommandRule& rule : process.commands)
    lines.push_back(rule.program + " " + to_string(rule.arguments));
  return lines;
}

// A program is given the first word as it was written. A shell takes a leading `-` for a login, and
// gcc looks for its own files along that path, where a link before a `..` may lead anywhere.
bool names_program_plainly(const std::string& word) {
  return !word.starts_with('-') && !("/" + word + "/").contains("/../");
}

std::vector<std::string> programs_taking(const std::vector<std::string>& command,
                                         const ProcessRules& process) {
  std::vector<std::string> programs = process.run;
  for (const CommandRule& rule : process.commands) {
    if (names_program_plainly(command.front()) &&
        rule.arguments.allows(std::span(command).subspan(1)))
      programs.push_back(rule.program);
  }
  return programs;
}

std::vector<std::string> paths_named_by(const std::string& word, const ProcessRules& process) {
  if (word.contains('/')) return {normalise_path(join_path(process.workdir, word))};
  std::vector<std::string> paths;
  const auto search_path = process.environment.find("PATH");
  if (search_path == process.environment.end()) return paths;
  for (const std::string_view folder : split(search_path->second, ':'))
    paths.push_back(normalise_path(join_path(join_path(process.workdir, folder), word)));
  return paths;
}

Result<> check_command_rules(const std::vector<std::string>& command, const std::string& path,
                             const ProcessRules& process) {
  const auto names_it = [&](const std::string& pattern) { return pattern_matches(pattern, path); };
  if (std::ranges::any_of(programs_taking(command, process), names_it)) return {};
  std::vector<std::string> allowed;
  for (const CommandRule& rule : process.commands) {
    if (names_it(rule.program)) allowed.push_back(to_string(rule.arguments));
  }
  if (!allowed.empty() && !names_program_plainly(command.front()))
    return fail("the policy bounds the arguments of {}, so name it with no `..` or leading `-`",
                path);
  if (!allowed.empty()) {
    return fail("the policy does not let {} start with these arguments; its `run` rules allow {}",
                path, join(allowed, " or "));
  }
  const std::vector<std::string> programs = entry_programs(process);
  return fail("the policy does not let a job start with {}; its `run` rules allow {}", path,
              programs.empty() ? "nothing" : join(programs, ", "));
}

// The execute bit does nothing unless the policy says `execute "/code"`.
FileList listing_of(const std::vector<FrozenFile>& code) {
  FileList files;
  files.reserve(code.size());
  for (const FrozenFile& file : code)
    files.push_back({file.name, {file.content.size()}, true, digest_of(file.content)});
  std::ranges::sort(files, {}, &ListedFile::name);
  return files;
}

Failure code_is_frozen(const ProcessRules& process) {
  return fail(
      "the policy's code is frozen into its bundle, as /code/{}{}, so a request brings none",
      printable(process.code.front().name), process.code.size() > 1 ? " and more" : "");
}

Result<> check_not_expired(const Bundle& bundle, Timestamp now) {
  if (!bundle.expires || now + longest_run_of(bundle) <= *bundle.expires) return {};
  return fail(
      "the bundle {} at {}, when a grant with `until` ends{}; remove or renew that grant, and "
      "build the policy again",
      now < *bundle.expires ? "expires" : "expired", to_string(*bundle.expires),
      now < *bundle.expires ? ", and the job could still be running then" : "");
}

}  // namespace policyc
