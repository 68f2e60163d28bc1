#include "compiler/learn/first_test.h"

#include <algorithm>

#include "compiler/analysis/query/answerer.h"
#include "compiler/sample/test_files.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t denied_path_limit = 10;

// Nothing if a test could not name one of the job's files.
std::optional<std::vector<std::string>> job_lines(const std::string& path, const RootChoice& choice,
                                                  const Proposal& job) {
  const TestFiles files(path, choice);
  const auto folder = real_path(parent_path(path));
  if (!folder || job.image) return std::nullopt;
  bool can_name_all = true;
  const auto name_of = [&](const std::string& given) {
    const std::string real = real_path(given).value_or("/");
    std::string name = relative_path(*folder, real);
    can_name_all &= is_nameable(name) && files.resolve_given(name).has_value();
    return name;
  };
  std::vector<std::string> lines{"command = " + list_literal(job.command)};
  if (job.code) lines.push_back("code = " + string_literal(name_of(*job.code)));
  for (const auto& [input, paths] : job.inputs) {
    std::vector<std::string> names;
    std::ranges::transform(paths, std::back_inserter(names), name_of);
    lines.push_back(
        fmt::format("input {} = {}", input,
                    names.size() == 1 ? string_literal(names[0]) : list_literal(names)));
  }
  if (job.standard_input)
    lines.push_back("stdin = " + string_literal(name_of(*job.standard_input)));
  lines.emplace_back("outcome = accepted");
  return can_name_all ? std::optional(lines) : std::nullopt;
}

}  // namespace

std::string with_first_test(std::string saved, const std::string& path, const RootChoice& root,
                            const Policy& policy, const Proposal& job, const Lesson& lesson) {
  Answerer answerer(policy);
  std::vector<std::string> lines;
  const auto add_if_true = [&](const TestedQuestion& tested) {
    const auto answer = answerer.answer(tested);
    const std::string line = to_string(tested);
    if (answer && answer->allowed == tested.is_allowed && std::ranges::count(lines, line) == 0)
      lines.push_back(line);
  };
  add_if_true({true, {QuestionKind::run, job.command}});
  add_if_true({false, {QuestionKind::write, {"/usr"}}});
  add_if_true({false, {QuestionKind::read, {"/etc/shadow"}}});
  for (const Withheld& withheld : lesson.withheld) {
    const std::string& what = withheld.what;
    if (lines.size() < denied_path_limit && is_normal_absolute(what) && is_nameable(what) &&
        what.size() < 200 && !what.starts_with("/sys/")) {
      add_if_true({false, {QuestionKind::read, {what}}});
    }
  }
  if (const auto repeated =
          lesson.last.receipt.accepted ? job_lines(path, root, job) : std::nullopt)
    lines.insert(lines.end(), repeated->begin(), repeated->end());
  const std::string end = saved.contains("\r\n") ? "\r\n" : "\n";
  if (!saved.ends_with('\n')) saved += end;
  return fmt::format("{1}{0}test sample {{{0}  {2}{0}}}{0}", end, saved, join(lines, end + "  "));
}

}  // namespace policyc::compiler
