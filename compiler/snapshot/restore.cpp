// The lines go through the ordinary front end, so a damaged snapshot is refused as a damaged policy
// is. Each keeps its number, which is how its marks are found again afterwards.
#include "compiler/snapshot/restore.h"

#include <algorithm>
#include <map>
#include <set>

#include "compiler/check/load.h"
#include "compiler/snapshot/statements.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t restored_stage_limit = 16;
constexpr std::size_t shown_digest_length = 19;

// The rest of the mark that starts with `word`, or nothing.
std::string_view marked_value(const MarkedLine& line, std::string_view word) {
  for (const std::string_view mark : line.marks) {
    if (mark.starts_with(word)) return mark.substr(word.size());
  }
  return {};
}

bool has_mark(const MarkedLine& line, std::string_view mark) {
  return std::ranges::count(line.marks, mark) > 0;
}

void add_frozen_contents(const Policy& policy, std::map<std::string, std::string>& by_digest) {
  for (const FrozenUse& file : policy.frozen)
    by_digest.try_emplace(to_string(digest_of(file.content)), file.content);
}

class Restorer {
 public:
  Restorer(const std::string& name, const std::vector<std::string_view>& lines, const Policy& now)
      : name_(base_name(name)) {
    lines_.reserve(lines.size());
    for (const std::string_view line : lines) lines_.push_back(read_marked_line(line));
    add_frozen_contents(now, contents_);
    for (const LaterPolicy& later : now.later) add_frozen_contents(later.policy, contents_);
  }

  std::optional<Policy> restore() {
    std::set<std::string_view> days;
    for (const MarkedLine& line : lines_)
      days.insert({marked_value(line, "until "), marked_value(line, "after ")});
    days.erase("");
    std::optional<Policy> policy = days.size() <= restored_stage_limit ? load("") : std::nullopt;
    for (const std::string_view day : days) {
      const auto start = parse_timestamp(fmt::format("{}T00:00:00.000Z", day));
      auto left = policy && start ? load(day) : std::nullopt;
      if (!left) return std::nullopt;
      policy->later.push_back({*start + std::chrono::days(1), std::move(*left)});
    }
    return policy;
  }

  // A stand-in's digest is not the old file's, and its size is unknown.
  void hide_stand_ins(PolicyDiff& diff) const {
    for (const auto& [stand_in, real] : real_digests_) {
      std::erase_if(diff.narrowings, [&](const Change& change) {
        return change.domain == "frozen" && change.before.value.contains(stand_in);
      });
      for (Change& change : diff.widenings) {
        const std::size_t at = change.before.value.find(stand_in);
        if (at != std::string::npos) change.before.value.replace(at, stand_in.size(), real);
      }
    }
  }

 private:
  // Of the job or a verifier, as it is after `day`, or with no day as it is now.
  [[nodiscard]] std::string policy_text(std::string_view verifier, std::string_view day) const {
    std::string heading = "policy unnamed";
    std::string finals;
    std::string body;
    for (const MarkedLine& line : std::span(lines_).subspan(1)) {
      body += '\n';
      const std::string_view until = marked_value(line, "until ");
      if (marked_value(line, "verifier ") != verifier || marked_value(line, "after ") > day ||
          (!until.empty() && until <= day) || has_mark(line, default_mark) ||
          line.statement.starts_with("expires ")) {
        continue;
      }
      if (line.statement.starts_with("policy ")) {
        heading = line.statement;
      } else if (has_mark(line, final_mark)) {
        finals += fmt::format("{}; ", line.statement);
      } else {
        body += line.statement;
      }
    }
    return fmt::format("profile finals {{ {} }}; {} {{ use finals{}\n}}\n", finals, heading, body);
  }

  // A snapshot has only the digest of a frozen file. If the policy no longer has that file, another
  // stands in for it, since any change to one counts alike.
  std::string frozen_content(const std::string& name) {
    const std::string digest = name.substr(0, name.find('/'));
    if (const auto known = contents_.find(digest); known != contents_.end()) return known->second;
    const bool is_scan = std::ranges::any_of(lines_, [&](const MarkedLine& line) {
      return line.statement.contains("scan = " + string_literal(name));
    });
    std::string text = is_scan ? fmt::format("rule earlier {{ condition: false }} // {}", digest)
                               : fmt::format(R"({{"$comment": {}}})", string_literal(digest));
    real_digests_[to_string(digest_of(text)).substr(0, shown_digest_length)] =
        digest.substr(0, shown_digest_length);
    return text;
  }

  void apply_marks(Policy& policy, const Sources& sources) const {
    const auto is_marked = [&](const Origin& origin, std::string_view mark) {
      const std::size_t number = sources.line(origin.span);
      return number <= lines_.size() && has_mark(lines_[number - 1], mark);
    };
    const auto keep_to_architecture = [&](auto& rule) {
      if (is_marked(rule.origin, "x86_64")) rule.calls.aarch64.clear();
      if (is_marked(rule.origin, "aarch64")) rule.calls.x86_64.clear();
    };
    std::ranges::for_each(policy.syscalls.rules, keep_to_architecture);
    std::ranges::for_each(policy.assertions.syscalls, keep_to_architecture);
    for (GuardedAssertion& guarded : policy.assertions.guarded)
      std::ranges::for_each(guarded.claim.syscalls, keep_to_architecture);
    for (PathRule& rule : policy.paths) {
      if (is_marked(rule.origin, standard_mark)) rule.origin.location = "std.*";
    }
    for (VerifierBlock& verifier : policy.verifiers) apply_marks(verifier.policy, sources);
  }

  std::optional<Policy> load(std::string_view day) {
    const auto reader = [&](const WantedFile& wanted) -> Result<std::string> {
      if (!wanted.frozen_by.empty()) return frozen_content(wanted.name);
      const std::string verifier = wanted.name.substr(0, wanted.name.find('.'));
      return policy_text(wanted.name == name_ ? "" : verifier, day);
    };
    auto loaded = load_policy(name_, reader);
    if (!loaded || !loaded->policy) return std::nullopt;
    apply_marks(*loaded->policy, loaded->sources);
    return std::move(loaded->policy);
  }

  std::string name_;
  std::vector<MarkedLine> lines_;
  std::map<std::string, std::string> contents_;      // by digest
  std::map<std::string, std::string> real_digests_;  // by the stand-in's, and as short as shown
};

}  // namespace

MarkedLine read_marked_line(std::string_view line) {
  MarkedLine marked;
  while (line.starts_with('[') && line.contains("] ")) {
    const std::size_t end = line.find("] ");
    marked.marks.push_back(line.substr(1, end - 1));
    line.remove_prefix(end + 2);
  }
  marked.statement = line;
  return marked;
}

std::optional<PolicyDiff> diff_with_snapshot(const std::string& name,
                                             const std::vector<std::string_view>& lines,
                                             const Policy& policy) {
  Restorer restorer(name, lines, policy);
  const std::optional<Policy> before = restorer.restore();
  if (!before) return std::nullopt;
  PolicyDiff diff = diff_policies(*before, policy);
  restorer.hide_stand_ins(diff);
  return diff;
}

}  // namespace policyc::compiler
