#include "compiler/review/diff_report.h"

#include <algorithm>
#include <array>

#include "compiler/diagnostics/markup.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

struct Section {
  Changes PolicyDiff::* changes;
  const char* key;  // in JSON
  const char* title;
  const char* noun;
  const char* verb;
  const char* doubtful_verb;
};

constexpr std::array<Section, 3> sections{{
    {&PolicyDiff::widenings, "widenings", "Widenings", "widening", "widens", "may widen"},
    {&PolicyDiff::narrowings, "narrowings", "Narrowings", "narrowing", "narrows", "may narrow"},
    {&PolicyDiff::neutral, "neutral", "Neutral changes", "neutral change", "changes", "may change"},
}};

using Quote = std::string (*)(std::string_view);

std::string summary_of(const PolicyDiff& diff) {
  if (diff.is_empty()) return "no change";
  std::vector<std::string> counts;
  for (const Section& section : sections) {
    const std::size_t count = (diff.*section.changes).size();
    if (count > 0 || &section == sections.data()) counts.push_back(count_of(count, section.noun));
  }
  return join(counts, ", ");
}

std::string stance_line(std::string_view side, const Stance& stance, Quote quote) {
  std::string line = fmt::format("{}: {}", side, quote(stance.value));
  if (stance.origin.is_written()) line += fmt::format(" ({})", quote(stance.origin.location));
  if (!stance.origin.reason.empty()) line += " because " + quote(stance.origin.reason);
  return line;
}

std::vector<std::string> details_of(const Change& change, Quote quote) {
  std::vector<std::string> lines{stance_line("old", change.before, quote),
                                 stance_line("new", change.after, quote)};
  if (!change.example.empty()) lines.push_back("example: " + quote(change.example));
  std::vector<std::string> policies;
  policies.reserve(change.policies.size());
  for (const std::string& policy : change.policies) policies.push_back(quote(policy));
  if (!policies.empty()) lines.push_back("in: " + join(policies, ", "));
  return lines;
}

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json json_of(const Stance& stance) {
  return Json::Object{{"value", stance.value},
                      {"location", text_or_null(stance.origin.location)},
                      {"reason", text_or_null(stance.origin.reason)}};
}

Json json_of(const Change& change) {
  const Json::Array words(change.query.begin(), change.query.end());
  Json::Object object{{"domain", change.domain},
                      {"subject", change.subject},
                      {"old", json_of(change.before)},
                      {"new", json_of(change.after)},
                      {"example", text_or_null(change.example)},
                      {"query", words.empty() ? Json() : Json(words)},
                      {"certain", change.certain}};
  if (!change.policies.empty())
    object["policies"] = Json::Array(change.policies.begin(), change.policies.end());
  return object;
}

}  // namespace

std::string diff_as_text(const PolicyDiff& diff) {
  std::string text;
  for (const Section& section : sections) {
    for (const Change& change : diff.*section.changes) {
      text += fmt::format("{} {}: {}\n    {}\n\n",
                          change.certain ? section.verb : section.doubtful_verb, change.domain,
                          printable(change.subject), join(details_of(change, printable), "\n    "));
    }
  }
  return text + summary_of(diff) + "\n";
}

Json diff_as_json(const PolicyDiff& diff) {
  Json::Object report;
  for (const Section& section : sections) {
    Json::Array changes;
    for (const Change& change : diff.*section.changes) changes.push_back(json_of(change));
    report[section.key] = std::move(changes);
  }
  return report;
}

std::string diff_as_markdown(const PolicyDiff& diff) {
  std::string text = fmt::format("### Policy diff: {}\n", summary_of(diff));
  std::size_t left_out = 0;
  for (const Section& section : sections) {
    std::string heading = fmt::format("\n#### {}\n\n", section.title);
    for (const Change& change : diff.*section.changes) {
      const std::string item =
          fmt::format("- **{}**{}: {}\n  - {}\n", change.domain,
                      change.certain ? "" : fmt::format(" ({})", section.doubtful_verb),
                      code_span(change.subject), join(details_of(change, code_span), "\n  - "));
      if (left_out > 0 || text.size() + item.size() > markdown_limit) {
        ++left_out;
      } else {
        text += std::exchange(heading, "") + item;
      }
    }
  }
  if (left_out == 0) return text;
  return text + fmt::format("\n**Left out for length: {}.** Run `policyc diff` to see all.\n",
                            count_of(left_out, "change"));
}

}  // namespace policyc::compiler
