#include "compiler/testing/run_tests.h"

#include <algorithm>
#include <deque>

#include "compiler/diagnostics/render.h"
#include "compiler/driver/find_policies.h"
#include "compiler/repository/parallel.h"
#include "compiler/testing/coverage.h"
#include "compiler/testing/one_test.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

TestResult broken_file(const TestedPolicy& file) {
  const LoadedPolicy& loaded = file.loaded();
  TestResult result{.place = {file.path()}, .name = "(check)", .policy = file.path()};
  for (const Diagnostic* found : in_reading_order(loaded.diagnostics)) {
    if (severity_of(found->code) != Severity::error) continue;
    const bool is_own = loaded.sources.name(found->span.source) == file.path();
    result.failures.push_back({is_own ? place_of(found->span, loaded.sources) : result.place,
                               printable(file.path()) + " does not pass `policyc check`",
                               std::string(trim(render_text({*found}, loaded.sources)))});
  }
  return result;
}

class TestRunner {
 public:
  explicit TestRunner(const TestRequest& request)
      : request_(request), run_{.is_live = request.is_live} {}

  TestRun run() {
    load_files();
    const std::size_t found = files_.size();
    for (std::size_t index = 0; index < found; ++index) plan_tests(*files_[index]);
    for (const auto& file : files_) {
      if (has_errors(file->loaded().diagnostics)) run_.results.push_back(broken_file(*file));
    }
    for (const PlannedTest& planned : plan_) {
      if (!run_one(planned)) return std::move(run_);
    }
    if (request_.wants_coverage) measure_coverage();
    return std::move(run_);
  }

 private:
  void load_files() {
    std::vector<std::string> paths;
    std::set<std::string> seen;
    for (const std::string& path : request_.paths) {
      FoundPolicies found = find_policies_to_check(path, request_.root, nullptr);
      std::ranges::move(found.problems, std::back_inserter(run_.problems));
      std::ranges::copy_if(found.files, std::back_inserter(paths),
                           [&](auto& file) { return seen.insert(normalise_path(file)).second; });
    }
    auto loaded = map_in_parallel(paths, [&](const std::string& path) {
      return TestedPolicy::load(path, reader_for(path, request_.root), request_.ceilings);
    });
    for (auto& file : loaded) {
      if (file) {
        add(std::move(*file));
      } else {
        run_.problems.push_back(file.error());
      }
    }
  }

  TestedPolicy* add(std::unique_ptr<TestedPolicy> file) {
    TestedPolicy* added = files_.emplace_back(std::move(file)).get();
    return by_path_[normalise_path(added->path())] = added;
  }

  // The test's own root must admit the policy, even if that was found by itself too.
  Result<TestedPolicy*> subject_of(const PolicyTest& test, TestedPolicy& file) {
    const std::string& name = test.policy.value;
    if (name == base_name(file.path())) return &file;
    const std::string path = normalise_path(join_path(parent_path(file.path()), name));
    const FileReader reader = reader_beneath(file.reader(), parent_path(name));
    TRY(reader(policy_file_at(path)));
    if (const auto known = by_path_.find(path); known != by_path_.end()) return known->second;
    return add(TRY(TestedPolicy::load(path, reader, request_.ceilings)));
  }

  void plan_tests(TestedPolicy& file) {
    if (has_errors(file.loaded().diagnostics)) return;
    for (const PolicyTest& test : file.loaded().tests) {
      if (!test.name.contains(request_.filter) && !file.path().contains(request_.filter)) continue;
      Result<TestedPolicy*> subject = subject_of(test, file);
      if (subject && !(*subject)->loaded().policy) {
        subject =
            fail("{} {}", (*subject)->path(),
                 has_errors((*subject)->loaded().diagnostics) ? "does not pass `policyc check`"
                                                              : "has no `policy` block");
      }
      if (subject) {
        plan_.push_back({&test, &file, *subject});
        continue;
      }
      const Sources& sources = file.loaded().sources;
      run_.results.push_back({.place = place_of(test.origin.span, sources),
                              .name = test.name,
                              .policy = test.policy.value,
                              .failures = {{place_of(test.policy.origin.span, sources),
                                            printable(subject.error().message)}}});
    }
  }

  // False after Ctrl-C.
  bool run_one(const PlannedTest& planned) {
    UpdatedPlaces* updated = request_.updates ? &updated_ : nullptr;
    OneTest test(planned, *planned.subject, request_);
    test.ask_questions();
    if (request_.is_live) test.ask_sandbox_too();
    test.check_snapshot(updated);
    test.run_job(updated);
    if (!test.has_passed()) failing_.insert(planned.subject);
    run_.results.push_back(test.take_result());
    if (test.was_interrupted()) run_.problems.push_back(fail("the run was interrupted").error());
    return !test.was_interrupted();
  }

  // Where a test fails already, it would fail without any rule too, and so seem to cover them all.
  void measure_coverage() {
    run_.uncovered.emplace();
    for (const auto& file : files_) {
      if (failing_.contains(file.get()) || has_errors(file->loaded().diagnostics)) {
        run_.uncovered->push_back({{file->path()}, "not measured, since it fails already"});
        continue;
      }
      if (!file->loaded().policy) continue;
      std::vector<PlannedTest> own = plan_;
      std::erase_if(own, [&](const PlannedTest& one) { return one.subject != file.get(); });
      const auto all_pass = [&](auto part) {
        return [&, part](TestedPolicy& changed) {
          return std::ranges::all_of(own, [&](const PlannedTest& planned) {
            OneTest test(planned, changed, request_);
            part(test);
            return test.has_passed();
          });
        };
      };
      CoverageTests tests{all_pass([](OneTest& test) { test.ask_questions(); })};
      if (std::ranges::any_of(own, [](auto& one) { return one.test->job.has_value(); }))
        tests.pass_jobs = all_pass([](OneTest& test) { test.run_job(nullptr); });
      std::ranges::move(find_uncovered(*file, tests, request_.ceilings),
                        std::back_inserter(*run_.uncovered));
    }
  }

  const TestRequest& request_;
  std::deque<std::unique_ptr<TestedPolicy>> files_;  // those found, then those that tests name
  std::map<std::string, TestedPolicy*> by_path_;
  std::vector<PlannedTest> plan_;
  std::set<const TestedPolicy*> failing_;
  UpdatedPlaces updated_;
  TestRun run_;
};

}  // namespace

TestRun run_tests(const TestRequest& request) { return TestRunner(request).run(); }

}  // namespace policyc::compiler
