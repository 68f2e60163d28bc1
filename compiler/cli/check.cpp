#include <algorithm>
#include <cerrno>
#include <set>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/diagnostics/report.h"
#include "compiler/driver/find_policies.h"
#include "compiler/driver/git_revision.h"
#include "compiler/review/violations.h"
#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

// One bad path does not stop the others from being checked.
class Checker {
 public:
  explicit Checker(const Arguments& arguments)
      : format_(arguments.get("--format", "text")),
        root_(chosen_root(arguments)),
        base_(arguments.find("--base")) {}

  Result<> set_ceiling(const std::string& path, const RootChoice& root) {
    ceiling_ = TRY(read_ceiling(path, root));
    ceiling_file_ = real_path(path).value_or(path);
    return {};
  }

  void check_path(const std::string& path) {
    const auto base = base_for(path);
    if (!base) return unreadable(base.error());
    const FoundPolicies found = find_policies_to_check(path, root_, *base);
    for (const Error& problem : found.problems) unreadable(problem);
    for (const std::string& file : found.files) {
      if (const auto checked = check_file(file, *base); !checked) unreadable(checked.error());
    }
  }

  Status finish() {
    if (format_ == "json") print_out(pretty_json(report_as_json(report_)));
    if (format_ == "sarif") print_out(pretty_json(report_as_sarif(report_)));
    if (format_ == "github") print_out(report_as_github(report_));
    return worst_;
  }

 private:
  // Null without `--base`.
  Result<const GitRevision*> base_for(const std::string& path) {
    if (!base_) return nullptr;
    const std::string top = TRY(GitRevision::repository_for(path));
    if (!revisions_.contains(top)) revisions_.emplace(top, TRY(GitRevision::find(top, *base_)));
    return &revisions_.at(top);
  }

  Result<> check_file(const std::string& file, const GitRevision* base) {
    const std::string real = real_path(file).value_or(file);
    const bool is_ceiling = ceiling_ && real == ceiling_file_;
    const FileReader reader = reader_for(file, root_);
    bool stands_alone = true;
    const auto watching_reader = [&](const WantedFile& wanted) {
      auto bytes = reader(wanted);
      stands_alone &= bytes && wanted.name == base_name(file);
      return bytes;
    };
    // What is held against a ceiling is taken for a job.
    const PolicyRole role = is_ceiling || !ceiling_ ? PolicyRole::job_or_ceiling : PolicyRole::job;
    LoadedPolicy checked = TRY(check_policy(file, watching_reader, role));
    // A file that names no other means the same under each of its names, but for its history.
    if (stands_alone && base == nullptr && !checked_alone_.insert(real).second) return {};
    Diagnostics& found = checked.diagnostics;
    if (checked.policy) {
      const Policy& policy = *checked.policy;
      if (ceiling_) std::ranges::move(check_within(policy, *ceiling_), std::back_inserter(found));
      if (base != nullptr)
        std::ranges::move(TRY(compare_with(*base, file, policy)), std::back_inserter(found));
    }
    if (is_ceiling) {
      std::erase_if(found, [](const Diagnostic& one) { return one.code == Code::nothing_to_run; });
    }
    if (has_errors(found)) worst_ = std::max(worst_, Status::finding);
    if (format_ == "text") print_diagnostics(found, checked.sources);
    report_.add(file, found, checked.sources);
    return {};
  }

  Result<Diagnostics> compare_with(const GitRevision& base, const std::string& file,
                                   const Policy& policy) {
    const auto before =
        check_policy(file, reader_for(file, base.root(), base), PolicyRole::job_or_ceiling);
    if (!before && before.error().system_code != ENOENT) return Failure(before.error());
    if (before && before->policy) return check_widenings(*before->policy, policy);
    std::string message = fmt::format("this policy is new since `{}`", *base_);
    if (before && has_errors(before->diagnostics)) {
      const auto error = std::ranges::find(before->diagnostics, Severity::error,
                                           [](auto& one) { return severity_of(one.code); });
      message = fmt::format("this policy does not compile at `{}`: {}", *base_, error->message);
    }
    return Diagnostics{
        {Code::no_base_to_compare, policy.origin.span, message, "review all that it grants"}};
  }

  void unreadable(const Error& error) {
    const Error explained = with_fix(error);
    worst_ = report(explained, Status::unusable);
    report_.unreadable.push_back(explained.message);
  }

  std::string format_;
  RootChoice root_;
  std::optional<std::string> base_;
  std::map<std::string, GitRevision> revisions_;  // by repository
  std::set<std::string> checked_alone_;           // real paths
  std::optional<Policy> ceiling_;
  std::string ceiling_file_;
  Status worst_ = Status::fine;
  Report report_;
};

Result<Status> check(const Arguments& arguments) {
  Checker checker(arguments);
  if (const auto ceiling = arguments.find("--within"))
    TRY(checker.set_ceiling(*ceiling, preferred_root(arguments)));
  for (const std::string& path : arguments.all("PATH")) checker.check_path(path);
  return checker.finish();
}

}  // namespace

Command check_command() {
  return {.name = "check",
          .summary = "Check the types, assertions and grants of policies",
          .example = "policyc check policies/ --within ceiling.policy --base origin/main",
          .options = {{"PATH", Arity::at_least_one, "", "Policy files, or folders of them"},
                      {"--within", Arity::optional, "CEILING",
                       "Fail on whatever this policy does not allow"},
                      {"--base", Arity::optional, "GIT_REF",
                       "Fail on whatever was not granted in this revision"},
                      {"--format",
                       Arity::optional,
                       "FORMAT",
                       "By default, text",
                       {"text", "json", "sarif", "github"}},
                      root_option()},
          .run = exit_status_of<check>};
}

}  // namespace policyc::compiler
