#include "compiler/testing/results.h"

#include <algorithm>

#include "compiler/diagnostics/markup.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::string_view left_out_remark = "no job was run without it, since it could reach more";

std::string place_text(const SourcePlace& place) {
  return fmt::format("{}:{}", printable(place.file), place.begin.line);
}

std::string contents_of(const TestResult& result, bool is_live) {
  std::vector<std::string> parts;
  if (result.questions > 0) parts.push_back(count_of(result.questions, "question"));
  if (result.questions > 0 && is_live)
    parts.push_back(fmt::format("{} live", result.live_questions));
  if (result.has_snapshot) parts.emplace_back("a snapshot");
  if (result.has_job) parts.emplace_back("a job");
  return parts.empty() ? "" : " (" + join(parts, ", ") + ")";
}

std::string failure_text(const TestFailure& failure) {
  std::string text = fmt::format("  {}: {}\n", place_text(failure.place), failure.message);
  if (failure.detail.empty()) return text;
  for (const std::string_view line : split(failure.detail, '\n'))
    text += line.empty() ? "\n" : fmt::format("    {}\n", line);
  return text;
}

std::string totals_of(const TestRun& run) {
  return fmt::format("{} passed, {} failed\n", run.results.size() - run.failed(), run.failed());
}

Json::Object json_at(const SourcePlace& place) {
  return {{"file", place.file}, {"line", place.begin.line}};
}

Json json_of(const TestResult& result) {
  Json::Array failures;
  for (const TestFailure& failure : result.failures) {
    Json::Object object = json_at(failure.place);
    object.insert({{"message", failure.message}, {"detail", failure.detail}});
    failures.emplace_back(std::move(object));
  }
  Json::Object object = json_at(result.place);
  object.insert({{"name", result.name},
                 {"policy", result.policy},
                 {"passed", failures.empty()},
                 {"questions", result.questions},
                 {"live_questions", result.live_questions},
                 {"failures", failures},
                 {"notes", Json::Array(result.notes.begin(), result.notes.end())}});
  return object;
}

// XML has no way to write U+FFFE and U+FFFF.
std::string xml_text(std::string_view text) {
  const std::string plain = printable_lines(text);
  std::string escaped;
  for (std::string_view rest = plain; !rest.empty();) {
    const auto [value, length] = decode_utf8(rest).value_or(CodePoint{0xfffd, 1});
    if (value == '&' || value == '<' || value == '>' || value == '"') {
      escaped += fmt::format("&#{};", std::uint32_t{value});
    } else {
      append_utf8(escaped, value == 0xfffe || value == 0xffff ? 0xfffd : value);
    }
    rest.remove_prefix(length);
  }
  return escaped;
}

std::string junit_case(const TestResult& result) {
  const std::string start =
      fmt::format(R"(    <testcase classname="{0}" name="{1}" file="{0}" line="{2}")",
                  xml_text(result.place.file), xml_text(result.name), result.place.begin.line);
  if (result.failures.empty()) return start + "/>\n";
  std::string body;
  for (const TestFailure& failure : result.failures) body += failure_text(failure);
  return fmt::format("{}>\n      <failure message=\"{}\">{}</failure>\n    </testcase>\n", start,
                     xml_text(result.failures.front().message), xml_text(body));
}

std::string annotation(std::string_view level, const SourcePlace& place, std::string_view title,
                       std::string_view text) {
  return fmt::format("::{} file={},line={},title={}::{}\n", level,
                     github_property(normalise_path(place.file)), place.begin.line,
                     github_property(title), github_data(text));
}

}  // namespace

std::size_t TestRun::failed() const {
  return static_cast<std::size_t>(
      std::ranges::count_if(results, [](auto& result) { return !result.failures.empty(); }));
}

SourcePlace place_of(Span span, const Sources& sources) {
  return {std::string(sources.name(span.source)), sources.position(span)};
}

std::string tests_as_text(const TestRun& run) {
  std::string text;
  for (const TestResult& result : run.results) {
    text +=
        fmt::format("{:<5} {}: {}{}\n", result.failures.empty() ? "ok" : "FAIL",
                    printable(result.place.file), result.name, contents_of(result, run.is_live));
    for (const std::string& note : result.notes) text += "  " + note + "\n";
    for (const TestFailure& failure : result.failures) text += failure_text(failure);
  }
  if (run.uncovered) {
    text += run.uncovered->empty() ? "\nEvery rule is needed by a test.\n"
                                   : "\nNo test fails without these rules:\n";
    for (const auto& [place, rule, were_jobs_left_out] : *run.uncovered) {
      text += fmt::format("  {}: {}{}\n", place_text(place), rule,
                          were_jobs_left_out ? fmt::format(" ({})", left_out_remark) : "");
    }
  }
  return text + "\n" + totals_of(run);
}

Json tests_as_json(const TestRun& run) {
  Json::Array tests;
  std::ranges::transform(run.results, std::back_inserter(tests), json_of);
  Json::Array unreadable;
  for (const Error& problem : run.problems) unreadable.emplace_back(problem.message);
  Json::Object report{{"tests", std::move(tests)},
                      {"passed", run.results.size() - run.failed()},
                      {"failed", run.failed()},
                      {"unreadable", std::move(unreadable)}};
  if (!run.uncovered) return report;
  Json::Array rules;
  for (const UncoveredRule& rule : *run.uncovered) {
    Json::Object object = json_at(rule.place);
    object.insert({{"rule", rule.text}, {"jobs_left_out", rule.were_jobs_left_out}});
    rules.emplace_back(std::move(object));
  }
  report["uncovered"] = std::move(rules);
  return report;
}

std::string tests_as_junit(const TestRun& run) {
  const std::string counts =
      fmt::format(R"(name="policyc" tests="{}" failures="{}" errors="{}")",
                  run.results.size() + run.problems.size(), run.failed(), run.problems.size());
  std::string cases;
  for (const TestResult& result : run.results) cases += junit_case(result);
  for (const Error& problem : run.problems) {
    cases += fmt::format(
        "    <testcase classname=\"policyc\" name=\"(unreadable)\"><error "
        "message=\"{}\"/></testcase>\n",
        xml_text(problem.message));
  }
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0}>\n{1}  "
      "</testsuite>\n</testsuites>\n",
      counts, cases);
}

std::string tests_as_github(const TestRun& run) {
  std::string text;
  for (const TestResult& result : run.results) {
    for (const auto& [place, message, detail] : result.failures) {
      text += annotation("error", place, "test " + result.name,
                         detail.empty() ? message : fmt::format("{}\n{}", message, detail));
    }
  }
  for (const UncoveredRule& rule : run.uncovered.value_or(std::vector<UncoveredRule>())) {
    text += annotation(
        "warning", rule.place, "uncovered",
        fmt::format("no test fails without this rule{}{}", rule.were_jobs_left_out ? "; " : "",
                    rule.were_jobs_left_out ? left_out_remark : ""));
  }
  for (const Error& problem : run.problems)
    text += "::error::" + github_data(printable(problem.message)) + "\n";
  return text + totals_of(run);
}

}  // namespace policyc::compiler
