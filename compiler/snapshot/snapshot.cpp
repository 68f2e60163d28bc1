#include "compiler/snapshot/snapshot.h"

#include <algorithm>
#include <map>

#include "compiler/review/diff_report.h"
#include "compiler/snapshot/restore.h"
#include "compiler/snapshot/statements.h"
#include "compiler/syntax/parse.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::string_view header_start = "# policyc snapshot ";
constexpr std::string_view snapshot_format = "1";
constexpr std::size_t shown_line_limit = 40;

std::string in_brackets(std::string_view word, const std::string& value) {
  if (value.empty()) return "";
  return fmt::format("[{}{}{}] ", word, word.empty() ? "" : " ", value);
}

// Stage 0 is the policy as it is, and stage N is its Nth later one. A statement gets a line for
// each run of stages that has it.
void add_lines(const Policy& policy, const MeaningStatement& statement,
               const std::vector<bool>& is_in_stage, std::vector<std::string>& lines) {
  const auto day_before = [&](std::size_t stage) {
    const bool is_dated = stage > 0 && stage < is_in_stage.size();
    return is_dated ? last_day_before(policy.later[stage - 1].from) : "";
  };
  for (std::size_t first = 0, end = 0; first < is_in_stage.size(); first = end + 1) {
    for (end = first; end < is_in_stage.size() && is_in_stage[end];) ++end;
    if (end == first) continue;
    lines.push_back(
        in_brackets("verifier", statement.verifier) + in_brackets("after", day_before(first)) +
        in_brackets("until", day_before(end)) + in_brackets("", statement.mark) + statement.text);
  }
}

// An empty line sets off each section.
std::vector<std::string> lines_of(const Policy& policy, Defaults defaults) {
  std::map<MeaningStatement, std::vector<bool>> stages;
  const std::size_t count = policy.later.size() + 1;
  for (std::size_t stage = 0; stage < count; ++stage) {
    for (const MeaningStatement& statement :
         statements_of(stage == 0 ? policy : policy.later[stage - 1].policy, defaults)) {
      stages.try_emplace(statement, count).first->second[stage] = true;
    }
  }
  std::vector<std::string> lines;
  if (!policy.endings.empty())
    lines.push_back("expires after " + last_day_before(policy.endings.front().time));
  int section = -1;
  for (const auto& [statement, is_in_stage] : stages) {
    if (std::exchange(section, statement.section) != statement.section) lines.emplace_back();
    add_lines(policy, statement, is_in_stage, lines);
  }
  return lines;
}

std::vector<std::string> snapshot_lines(const Policy& policy) {
  return lines_of(policy,
                  is_written_as_ceiling(policy) ? Defaults::if_unwritten : Defaults::by_value);
}

bool is_default_line(std::string_view line) {
  return std::ranges::count(read_marked_line(line).marks, default_mark) > 0;
}

std::string plain_text_of(const std::string& saved) {
  return with_plain_line_ends(from_saved_text(saved));
}

std::string changed_lines(const std::set<std::string_view>& saved,
                          const std::vector<std::string>& current) {
  const std::set<std::string_view> now(current.begin(), current.end());
  std::vector<std::string> changes;
  for (const std::string_view line : saved) {
    if (!now.contains(line)) changes.push_back("- " + shortened(printable(line), 300));
  }
  // A later release may have more settings, and their defaults alone must not fail a snapshot.
  const bool are_defaults_new = changes.empty();
  for (const std::string& line : current) {
    if (!line.empty() && !saved.contains(line) && !(are_defaults_new && is_default_line(line)))
      changes.push_back("+ " + shortened(line, 300));
  }
  if (const std::size_t count = changes.size(); count > shown_line_limit) {
    changes.resize(shown_line_limit);
    changes.push_back(fmt::format("and {} more", count - shown_line_limit));
  }
  return join(changes, "\n");
}

}  // namespace

std::string snapshot_of(const Policy& policy) {
  return fmt::format(
      "{}{}\n# The whole meaning of a policy. `policyc test --update` writes this file.\n\n{}\n",
      header_start, snapshot_format, join(snapshot_lines(policy), "\n"));
}

Digest meaning_digest(const Policy& policy) {
  std::vector<std::string> lines = lines_of(policy, Defaults::if_unwritten);
  std::erase_if(lines, [](auto& line) { return line.empty() || is_default_line(line); });
  return digest_of(join(lines, "\n"));
}

bool is_snapshot(const std::string& saved) {
  return plain_text_of(saved).starts_with(header_start);
}

Result<std::optional<std::string>> describe_mismatch(const std::string& name,
                                                     const std::string& saved,
                                                     const Policy& policy) {
  const std::string text = plain_text_of(saved);
  if (!text.starts_with(header_start)) return fail("{} is not a snapshot", name);
  std::vector<std::string_view> lines = split(text, '\n');
  const std::string_view format = trim(lines.front().substr(header_start.size()));
  if (!parse_unsigned(format)) return fail("the first line of {} is damaged", name);
  if (format != snapshot_format)
    return fail("{} is a snapshot of a newer format; upgrade policyc", name);
  for (std::string_view& line : lines) line = trim(line).starts_with('#') ? "" : trim(line);
  std::set<std::string_view> statements(lines.begin(), lines.end());
  statements.erase("");
  const std::string changed = changed_lines(statements, snapshot_lines(policy));
  if (changed.empty()) return std::nullopt;
  const auto diff = diff_with_snapshot(name, lines, policy);
  if (diff && !diff->is_empty()) return std::string(trim(diff_as_text(*diff)));
  return fmt::format("{}, and these lines differ:\n{}",
                     diff ? "it grants the same" : "the snapshot does not read as a policy",
                     changed);
}

}  // namespace policyc::compiler
