#include "compiler/repository/compare.h"

#include <fcntl.h>

#include <cerrno>
#include <set>
#include <tuple>

#include "compiler/driver/find_policies.h"
#include "compiler/repository/parallel.h"
#include "compiler/review/lifts.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

Result<> add_names(const ComparedSide& side, const ComparedSide& other,
                   std::set<std::string>& names) {
  const auto& revision = side.place.revision;
  const std::string folder = TRY(side.place.working_copy());
  if (revision) {
    const std::vector<std::string> files = revision->policies_within(folder);
    revision->prefetch(revision->policies_within(revision->top()));
    for (const std::string& file : files) names.insert(relative_path(folder, file));
    return {};
  }
  // A link that has moved gives its folder's policies one more name, which has a history of its
  // own.
  const bool has_history = other.place.revision && other.place.working_copy() == folder;
  const FoundPolicies found = find_policies_to_check(
      side.place.path, side.root, has_history ? &*other.place.revision : nullptr);
  if (!found.problems.empty()) return Failure(found.problems.front());
  const std::string here = TRY(real_path("."));
  for (const std::string& file : found.files)
    names.insert(relative_path(folder, normalise_path(join_path(here, file))));
  return {};
}

// A side that lacks the file has no policy.
Result<LoadedPolicy> load_side(const ComparedSide& side, const std::string& name) {
  const std::string path = normalise_path(join_path(side.place.path, name));
  auto loaded = check_policy(path, side.place.reader(path, side.root), PolicyRole::compared);
  if (!loaded && loaded.error().system_code == ENOENT) return LoadedPolicy{};
  return loaded;
}

struct NamedDiff {
  PolicyDiff diff{};
  std::optional<LoadedPolicy> broken{};
};

Result<NamedDiff> diff_named(const ComparedSide& before, const ComparedSide& after,
                             const std::string& name) {
  LoadedPolicy old = TRY(load_side(before, name));
  LoadedPolicy now = TRY(load_side(after, name));
  for (LoadedPolicy* side : {&old, &now}) {
    if (has_errors(side->diagnostics)) return NamedDiff{.broken = std::move(*side)};
  }
  if (old.policy && now.policy) return NamedDiff{diff_versions(*old.policy, *now.policy)};
  NamedDiff result;
  const auto stance_of = [](const LoadedPolicy& side) {
    return side.policy ? Stance{side.policy->purpose.value, side.policy->origin} : Stance{"absent"};
  };
  const bool is_wider = now.policy || (old.policy && is_marked_as_ceiling(*old.policy));
  if (old.policy || now.policy) {
    (is_wider ? result.diff.widenings : result.diff.narrowings)
        .push_back({.subject = name,
                    .before = stance_of(old),
                    .after = stance_of(now),
                    .domain = "policy"});
  }
  return result;
}

// Gathers one kind of change from many policies.
class ChangeMerger {
 public:
  void add(Changes changes, const std::string& name) {
    for (Change& change : changes) {
      for (Stance* stance : {&change.before, &change.after}) {
        std::string& location = stance->origin.location;
        if (location.contains(".policy:"))
          location = normalise_path(join_path(parent_path(name), location));
      }
      const auto [known, is_new] = positions_.try_emplace(
          {change.domain, change.subject, change.before.value, change.before.origin.location,
           change.after.value, change.after.origin.location},
          merged_.size());
      if (is_new) merged_.push_back(std::move(change));
      std::vector<std::string>& policies = merged_[known->second].policies;
      if (policies.empty() || policies.back() != name) policies.push_back(name);
    }
  }

  Changes take() { return std::move(merged_); }

 private:
  using Key =
      std::tuple<std::string_view, std::string, std::string, std::string, std::string, std::string>;
  std::map<Key, std::size_t> positions_;
  Changes merged_;
};

}  // namespace

bool ComparedSide::is_folder() const {
  if (!place.revision) return open_file(place.path, O_PATH | O_DIRECTORY).has_value();
  return place.revision->has_folder(place.working_copy().value_or(""));
}

Result<std::pair<NamedFile, NamedFile>> find_sides(const std::string& before,
                                                   const std::string& after) {
  const auto find = [](const std::string& value, const std::string& other) -> Result<NamedFile> {
    if (value.contains(':') || value.ends_with(".policy") || path_exists(value))
      return find_named_file(value);
    const std::string place = path_exists(other) ? other : ".";
    const std::string here = TRY(real_path("."));
    auto found =
        find_in_revision(value, "./" + relative_path(here, normalise_path(join_path(here, place))));
    if (found) return found;
    return fail("{} is no file, folder or git revision", value);
  };
  NamedFile old = TRY(find(before, after));
  NamedFile now = TRY(find(after, before));
  return std::pair{std::move(old), std::move(now)};
}

PolicyDiff diff_versions(const Policy& before, const Policy& after) {
  PolicyDiff diff = diff_policies(before, after);
  if (is_marked_as_ceiling(before)) append(diff.widenings, find_lifts(before, after));
  return diff;
}

Result<PolicyDiff> diff_folders(const ComparedSide& before, const ComparedSide& after,
                                const ShowDiagnostics& show) {
  std::set<std::string> found;
  TRY(add_names(before, after, found));
  TRY(add_names(after, before, found));
  const std::vector<std::string> names(found.begin(), found.end());
  auto diffs = map_in_parallel(names, [&](auto& name) { return diff_named(before, after, name); });
  std::array<ChangeMerger, 3> merged;
  for (std::size_t index = 0; index < names.size(); ++index) {
    auto [diff, broken] = TRY(std::move(diffs[index]));
    if (broken) {
      show(broken->diagnostics, broken->sources);
      return fail("{} does not compile on one side", names[index]);
    }
    merged[0].add(std::move(diff.widenings), names[index]);
    merged[1].add(std::move(diff.narrowings), names[index]);
    merged[2].add(std::move(diff.neutral), names[index]);
  }
  return PolicyDiff{merged[0].take(), merged[1].take(), merged[2].take()};
}

}  // namespace policyc::compiler
