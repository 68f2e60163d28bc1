// Links give a folder many names, endlessly many if they loop. Names that lead to one folder are
// checked once. With a base revision, they must also have led to one folder there: if a change
// points `current` from `v1` to `v2`, then "current/job.policy" has changed although neither file
// has. So a folder is entered once for each place in the revision, and once for none.
#include "compiler/driver/find_policies.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <deque>
#include <set>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/walk.h"

namespace policyc::compiler {
namespace {

// Of entries that are looked at behind one link that leaves the root.
constexpr std::size_t outside_entry_limit = 50'000;

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool has_policy_name(const std::string& path) { return path.ends_with(".policy"); }

std::string beneath(const std::string& folder, const std::string& name) {
  if (name == ".") return folder;
  return folder == "." ? name : join_path(folder, name);
}

enum class Sighting : std::uint8_t { none, some, undecided };

// Reads names only. What is inside `root` does not count, since it is checked by its own name.
// Unlike `walk_tree` it follows links, and goes level by level, so that a huge folder does not use
// up the limit before a policy near the top is seen.
Sighting look_for_policies(const std::string& start, const std::string& root) {
  std::set<std::string> entered;
  std::size_t entries = 0;
  bool is_complete = true;
  for (std::deque pending{start}; !pending.empty(); pending.pop_front()) {
    const auto folder = real_path(pending.front());
    if (!folder || is_within(*folder, root) || !entered.insert(*folder).second) continue;
    const auto names = list_folder(*folder);
    is_complete &= names || access(folder->c_str(), X_OK) != 0;
    for (const std::string& name : names.value_or(std::vector<std::string>())) {
      if (++entries > outside_entry_limit) return Sighting::undecided;
      const std::string path = join_path(*folder, name);
      if (is_folder(path)) {
        pending.push_back(path);
      } else if (has_policy_name(name)) {
        return Sighting::some;
      }
    }
  }
  return is_complete ? Sighting::none : Sighting::undecided;
}

// Names are relative to the folder that is searched.
class Finder {
 public:
  explicit Finder(std::string folder) : folder_(std::move(folder)) {}

  Result<> search_everywhere(const RootChoice& choice, const GitRevision* base) {
    const ReadRoot root = TRY(ReadRoot::around(folder_, choice));
    if (base != nullptr) base_ = {base, TRY(ReadRoot::around(folder_, base->root()))};
    skips_dot_folders_ = false;
    enter(".", TRY(root.resolve(".", disk())));
    // Links come last, so that a file is called by its own name if it can be.
    for (; !links_.empty(); links_.pop_front()) follow(links_.front(), root);
    return {};
  }

  Result<> search_plain_folders() {
    enter(".", TRY(real_path(folder_)));
    for (const Link& link : links_) {
      const std::string path = beneath(folder_, link.name);
      if (has_policy_name(path) && !is_folder(path)) found_.files.push_back(path);
    }
    return {};
  }

  FoundPolicies finish(const Result<>& searched) {
    if (!searched) found_.problems.push_back(searched.error());
    if (found_.files.empty() && found_.problems.empty())
      found_.problems.push_back(fail("there is no .policy file in {}", folder_).error());
    return std::move(found_);
  }

 private:
  struct Link {
    std::string name;
    std::string real_folder;  // that holds it
  };

  struct Base {
    const GitRevision* revision;
    ReadRoot root;
  };

  // Empty for none.
  [[nodiscard]] std::string place_in_base(const std::string& name) const {
    if (!base_) return "";
    const auto place = base_->root.resolve(name, *base_->revision);
    return place && base_->revision->has(*place) ? *place : "";
  }

  // A policy's imports start from the folder of its name, so that is part of what it is.
  bool is_first_visit(const std::string& name, const std::string& real_folder,
                      const std::string& real) {
    return visited_.insert({real_folder, real, place_in_base(name)}).second;
  }

  void enter(const std::string& folder, const std::string& real_folder) {
    if (!is_first_visit(folder, real_folder, real_folder)) return;
    const auto top = open_file(real_folder, O_PATH | O_DIRECTORY);
    if (!top) return found_.problems.push_back(top.error());
    const auto visit = [&](const WalkEntry& entry) -> Result<WalkStep> {
      return take(entry, beneath(folder, entry.path), join_path(real_folder, entry.path));
    };
    const auto note = [&](const WalkProblem& problem) -> Result<> {
      found_.problems.push_back(error_of(problem, folder, real_folder));
      return {};
    };
    if (const auto walked = walk_tree(top->get(), {}, visit, note); !walked)
      found_.problems.push_back(walked.error());
  }

  // The walk knows a path only from its own top.
  [[nodiscard]] Error error_of(const WalkProblem& problem, const std::string& folder,
                               const std::string& real_folder) const {
    const int code = problem.error.system_code;
    const std::string why = code != 0 ? std::strerror(code) : problem.error.message;
    if (problem.kind == WalkProblem::Kind::cannot_examine)
      return {
          fmt::format("cannot read {}: {}", beneath(folder_, beneath(folder, problem.path)), why),
          code};
    const std::string real = normalise_path(join_path(real_folder, problem.path));
    return {fmt::format("{}: cannot open .: {}", real, why), code};
  }

  WalkStep take(const WalkEntry& entry, const std::string& name, const std::string& real) {
    if (S_ISLNK(entry.status.st_mode)) {
      links_.push_back({name, parent_path(real)});
    } else if (S_ISDIR(entry.status.st_mode)) {
      const bool is_left = skips_dot_folders_ ? entry.name.starts_with('.') : entry.name == ".git";
      if (is_left || !is_first_visit(name, real, real)) return WalkStep::skip;
    } else if (has_policy_name(entry.name) && is_first_visit(name, parent_path(real), real)) {
      found_.files.push_back(beneath(folder_, name));
    }
    return WalkStep::go_on;
  }

  void follow(const Link& link, const ReadRoot& root) {
    const std::string path = beneath(folder_, link.name);
    // A shorter name may reach what this one cannot, and `build` would take that.
    struct stat status{};
    if (stat(path.c_str(), &status) != 0) {
      const Error error = fail_errno("cannot follow {}", path).error();
      if (stat(join_path(link.real_folder, base_name(link.name)).c_str(), &status) == 0)
        return found_.problems.push_back(error);
    }
    const auto real = root.resolve(link.name, disk());
    if (is_folder(path)) {
      if (real) return enter(link.name, *real);
      return report_if_it_hides_policies(path, root);
    }
    // The compiler says what is wrong with a link that only claims to be a policy.
    const bool is_taken = real && has_policy_name(*real)
                              ? is_first_visit(link.name, link.real_folder, *real)
                              : has_policy_name(link.name);
    if (is_taken) found_.files.push_back(path);
  }

  // Without a shared root, a policy behind the link has a root of its own, and `build` takes it.
  void report_if_it_hides_policies(const std::string& link, const ReadRoot& root) {
    const Sighting sighting = look_for_policies(link, root.path());
    if (sighting == Sighting::none || (sighting == Sighting::undecided && root.is_shared())) return;
    found_.problems.push_back(
        fail("{} is a link to a folder outside the root, whose policies would go unchecked; remove "
             "it, or give `--root DIR` a folder that holds both",
             link)
            .error());
  }

  std::string folder_;
  bool skips_dot_folders_ = true;
  std::optional<Base> base_;
  std::set<std::array<std::string, 3>> visited_;
  std::deque<Link> links_;
  FoundPolicies found_;
};

}  // namespace

FoundPolicies find_policies_to_check(const std::string& path, const RootChoice& choice,
                                     const GitRevision* base) {
  if (!is_folder(path)) return {{path}};
  Finder finder(path);
  return finder.finish(finder.search_everywhere(choice, base));
}

FoundPolicies find_policies_to_rewrite(const std::string& path) {
  if (!is_folder(path)) return {{path}};
  Finder finder(path);
  return finder.finish(finder.search_plain_folders());
}

}  // namespace policyc::compiler
