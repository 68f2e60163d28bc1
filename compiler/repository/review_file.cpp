#include "compiler/repository/review_file.h"

#include <algorithm>
#include <cerrno>

#include "compiler/review/diff.h"
#include "compiler/review/lifts.h"
#include "compiler/review/violations.h"
#include "compiler/snapshot/snapshot.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

constexpr SourceId first_source{1};

// Notes the real path of each file that is read, and of each link on the way to it.
class RecordingTree final : public FileTree {
 public:
  RecordingTree(const FileTree& tree, std::vector<std::string>& paths)
      : tree_(tree), paths_(paths) {}

  [[nodiscard]] std::optional<std::string> link_target(const std::string& path) const override {
    auto target = tree_.link_target(path);
    if (target) paths_.push_back(path);
    return target;
  }

  [[nodiscard]] Result<std::string> read(const std::string& path,
                                         const WantedFile& wanted) const override {
    paths_.push_back(path);
    return tree_.read(path, wanted);
  }

 private:
  const FileTree& tree_;
  std::vector<std::string>& paths_;
};

class FileReviewer {
 public:
  FileReviewer(const FileToReview& wanted, const ReviewRequest& request)
      : wanted_(wanted),
        request_(request),
        named_(ceiling_at(wanted.path, request.ceilings)),
        found_{.file = {.path = wanted.path, .base = wanted.base}} {}

  Result<FileFindings> review() {
    TRY(load());
    if (wanted_.base) {
      TRY(compare_with_base());
    } else if (named_ != nullptr && named_->is_from_revision && now_.policy) {
      add_changes(named_->policy, "in " + named_->name);
    }
    found_.file.sources = std::move(now_.sources);
    found_.file.diagnostics = std::move(now_.diagnostics);
    return std::move(found_);
  }

 private:
  struct ReadFile {
    WantedFile wanted;
    std::string bytes;
  };

  Result<> load() {
    if (wanted_.is_deleted) {
      now_.sources.add(wanted_.path, "");
      return {};
    }
    const RecordingTree tree(disk(), found_.files_on_disk);
    const FileReader reader = reader_for(wanted_.path, request_.root, tree);
    const auto recording_reader = [&](const WantedFile& wanted) {
      auto bytes = reader(wanted);
      found_.stands_alone &= bytes && wanted.name == base_name(wanted_.path);
      if (bytes) read_.push_back({wanted, *bytes});
      return bytes;
    };
    now_ = TRY(check_under_ceilings(wanted_.path, recording_reader, request_.ceilings));
    return {};
  }

  [[nodiscard]] std::vector<TestClaim> claims_in(const LoadedPolicy& loaded) const {
    std::vector<TestClaim> claims;
    for (const PolicyTest& test : loaded.tests) {
      std::ranges::move(claims_of(test, parent_path(found_.file.name_in_repository)),
                        std::back_inserter(claims));
    }
    return claims;
  }

  Result<> compare_with_base() {
    const GitRevision& base = *wanted_.base;
    const std::string here = TRY(real_path("."));
    const std::string written = normalise_path(join_path(here, parent_path(wanted_.path)));
    const std::string folder = real_path(written).value_or(written);
    const std::string path = join_path(folder, base_name(wanted_.path));
    found_.file.name_in_repository = relative_path(base.top(), path);
    found_.claims = claims_in(now_);
    if (!now_.policy && has_errors(now_.diagnostics)) return {};

    const RecordingTree tree(base, found_.file.files_in_base);
    const FileReader reader = reader_for(wanted_.path, base.root(), tree);
    // The same bytes mean the same, and most files of a large repository are as they were.
    const auto is_unchanged = [&](const ReadFile& file) {
      return reader(file.wanted) == file.bytes;
    };
    if (!wanted_.is_deleted && std::ranges::all_of(read_, is_unchanged)) return {};
    const auto before = check_policy(wanted_.path, reader, PolicyRole::compared);
    if (!before && before.error().system_code != ENOENT) return Failure(before.error());
    if (before) found_.old_claims = claims_in(*before);
    const Policy* old = before && before->policy ? &*before->policy : nullptr;
    if (now_.policy && old != nullptr) {
      add_changes(*old, "before");
    } else if (now_.policy) {
      add_new_policy(before ? before->diagnostics : Diagnostics());
    } else if (old != nullptr && (named_ != nullptr || is_marked_as_ceiling(*old))) {
      add({Code::ceiling_lifted,
           {first_source},
           fmt::format("the ceiling `{}` is gone ({} in `{}`)", old->name, old->origin.location,
                       *request_.base),
           "put it back, or have that reviewed"},
          "the ceiling is gone");
    }
    if (!request_.wants_meanings || found_.file.against_base.empty()) return {};
    if (old != nullptr) found_.file.old_meaning = meaning_digest(*old);
    if (now_.policy) found_.file.new_meaning = meaning_digest(*now_.policy);
    return {};
  }

  void add(Diagnostic diagnostic, std::string summary) {
    found_.file.against_base.push_back({std::move(diagnostic), std::move(summary)});
  }

  void add_new_policy(const Diagnostics& old_diagnostics) {
    for (const auto& [wanted, bytes] : read_)
      found_.file.new_texts[normalise_path(wanted.path)] = bytes;
    const auto error = std::ranges::find(old_diagnostics, Severity::error,
                                         [](auto& one) { return severity_of(one.code); });
    add({Code::no_base_to_compare, now_.policy->origin.span,
         error == old_diagnostics.end()
             ? fmt::format("this policy is new since `{}`", *request_.base)
             : fmt::format("this policy does not compile at `{}`: {}", *request_.base,
                           error->message),
         "review all that it grants"},
        "the policy is new");
  }

  // Where the old line was in a library, every policy that imports it must describe the change in
  // the same words and at the same place, so that it is reported once.
  void blame_library(Change& change) const {
    std::string& location = change.before.origin.location;
    const std::string name = location.substr(0, location.rfind(':'));
    if (!name.ends_with(".policy") || name == base_name(wanted_.path)) return;
    const std::string library = normalise_path(join_path(parent_path(wanted_.path), name));
    location.replace(0, name.size(), library);
    const Origin& cause = change.after.origin;
    if (cause.is_written() && cause.location.contains(".policy:")) return;
    if (const auto source = now_.sources.find(library)) change.after.origin = {{*source}};
  }

  void add_changes(const Policy& before, const std::string& other_side) {
    const Policy& now = *now_.policy;
    const bool is_known_ceiling = named_ != nullptr || is_marked_as_ceiling(before);
    const auto add_all = [&](Changes changes, Code code) {
      for (Change& change : changes) {
        blame_library(change);
        add(diagnostic_of(code, change, now, other_side, "undo the change, or have it reviewed"),
            fmt::format("{}: {}: {} -> {}", change.domain, change.subject, change.before.value,
                        change.after.value));
      }
    };
    add_all(find_widenings(before, now), is_known_ceiling ? Code::ceiling_lifted : Code::widening);
    if (is_known_ceiling || (before.process.run.empty() && now.process.run.empty()))
      add_all(find_lifts(before, now), Code::ceiling_lifted);
  }

  const FileToReview& wanted_;
  const ReviewRequest& request_;
  const Ceiling* named_;  // the ceiling that this file is the working copy of
  FileFindings found_;
  LoadedPolicy now_;
  std::vector<ReadFile> read_;
};

}  // namespace

Result<FileFindings> review_file(const FileToReview& wanted, const ReviewRequest& request) {
  return FileReviewer(wanted, request).review();
}

}  // namespace policyc::compiler
