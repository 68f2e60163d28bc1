#include "compiler/repository/review.h"

#include <sys/stat.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "compiler/driver/find_policies.h"
#include "compiler/repository/parallel.h"
#include "compiler/repository/review_file.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc::compiler {
namespace {

bool is_regular_file(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode);
}

class FileLister {
 public:
  FileLister(const ReviewRequest& request, std::vector<Error>& problems)
      : request_(request), problems_(problems) {}

  std::vector<FileToReview> list() {
    for (const std::string& path : request_.paths) {
      if (const auto added = add_path(path); !added) problems_.push_back(added.error());
    }
    for (const Ceiling& ceiling : request_.ceilings) add_working_copy(ceiling);
    return std::move(files_);
  }

 private:
  // Null without `--base`.
  Result<std::shared_ptr<const GitRevision>> base_for(const std::string& path) {
    if (!request_.base) return nullptr;
    const std::string top = TRY(GitRevision::repository_for(path));
    if (const auto known = revisions_.find(top); known != revisions_.end()) return known->second;
    auto revision =
        std::make_shared<const GitRevision>(TRY(GitRevision::find(top, *request_.base)));
    revision->prefetch(revision->policies_within(top));
    return revisions_[top] = std::move(revision);
  }

  Result<> add_path(const std::string& path) {
    const auto base = TRY(base_for(path));
    FoundPolicies found = find_policies_to_check(path, request_.root, base.get());
    std::ranges::move(found.problems, std::back_inserter(problems_));
    for (std::string& file : found.files) files_.push_back({std::move(file), base});
    if (!base) return {};
    const std::string written = normalise_path(join_path(TRY(real_path(".")), path));
    for (const std::string& folder : {written, real_path(path).value_or(written)}) {
      if (!base->has_folder(folder)) continue;
      for (const std::string& file : base->policies_within(folder)) {
        if (is_regular_file(file) || !deleted_.insert(file).second) continue;
        files_.push_back(
            {normalise_path(join_path(path, relative_path(folder, file))), base, true});
      }
    }
    return {};
  }

  // A change that lifts a ceiling is reviewed even if the ceiling lies outside the paths, since the
  // next change would be held against the lifted one.
  void add_working_copy(const Ceiling& ceiling) {
    const std::string& path = ceiling.working_copy;
    if (std::ranges::any_of(files_, [&](auto& file) { return ceiling.is_at(file.path); })) return;
    for (const auto& [top, base] : revisions_) {
      if (!base->has(path)) continue;
      files_.push_back(
          {relative_path(real_path(".").value_or("/"), path), base, !is_regular_file(path)});
    }
  }

  const ReviewRequest& request_;
  std::vector<Error>& problems_;
  std::map<std::string, std::shared_ptr<const GitRevision>> revisions_;  // by repository
  std::set<std::string> deleted_;
  std::vector<FileToReview> files_;
};

// A test may move to any file. The tests of a policy that is gone go with it.
void add_removed_tests(std::vector<FileFindings>& all, const std::string& base_name) {
  std::set<std::tuple<const GitRevision*, std::string_view, std::string_view>> made;
  for (const FileFindings& found : all) {
    for (const TestClaim& claim : found.claims)
      made.emplace(found.file.base.get(), claim.policy, claim.meaning);
  }
  for (FileFindings& found : all) {
    ReviewedFile& file = found.file;
    for (const TestClaim& old : found.old_claims) {
      if (!made.emplace(file.base.get(), old.policy, old.meaning).second ||
          !path_exists(join_path(file.base->top(), old.policy))) {
        continue;
      }
      const std::string what =
          fmt::format("{} is no longer tested for: {}", old.policy, old.meaning);
      file.against_base.push_back(
          {{Code::test_removed,
            {SourceId{1}},
            fmt::format("{} ({} in `{}`)", shortened(what, 800), old.origin.location, base_name),
            "put the test back, or have its removal reviewed"},
           what});
    }
  }
}

// The change is read from the disk and the base from git. If git rewrites a file on its way to the
// disk, a commit could hold a grant that no review has read, and be the next change's base.
void refuse_rewritten_files(const std::vector<FileFindings>& all, std::vector<Error>& problems) {
  std::map<const GitRevision*, std::set<std::string>> paths;
  for (const FileFindings& found : all)
    paths[found.file.base.get()].insert(found.files_on_disk.begin(), found.files_on_disk.end());
  for (const auto& [base, read] : paths) {
    if (const auto plain = base->check_unconverted(read); !plain) problems.push_back(plain.error());
  }
}

}  // namespace

Review review_policies(const ReviewRequest& request) {
  Review review;
  const std::vector<FileToReview> files = FileLister(request, review.problems).list();
  std::vector<FileFindings> all;
  std::set<std::string> checked_alone;
  for (auto& found :
       map_in_parallel(files, [&](auto& file) { return review_file(file, request); })) {
    if (!found) {
      review.problems.push_back(found.error());
      continue;
    }
    // A file that names no other means the same under each of its names, but for its history.
    const std::string& path = found->file.path;
    if (found->stands_alone && !request.base &&
        !checked_alone.insert(real_path(path).value_or(path)).second) {
      continue;
    }
    all.push_back(std::move(*found));
  }
  if (request.base) {
    add_removed_tests(all, *request.base);
    refuse_rewritten_files(all, review.problems);
  }
  for (FileFindings& found : all) review.files.push_back(std::move(found.file));
  return review;
}

}  // namespace policyc::compiler
