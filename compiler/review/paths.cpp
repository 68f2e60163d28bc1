// Both file systems are walked together, one name at a time. Names that neither mentions behave
// alike, so one fresh name stands for them. At each path, whatever `after` can show must be what
// `before` shows on the same host, with no more access.
//
// Dropping `hide "/usr/key"` beside `read "/usr"` differs at "/usr/key"; changing the source of
// "/models" differs at "/models", though the path was readable before.
#include <algorithm>
#include <array>
#include <deque>
#include <set>
#include <tuple>

#include "compiler/analysis/job_tree.h"
#include "compiler/analysis/path_search.h"
#include "compiler/analysis/pattern_search.h"
#include "compiler/review/domains.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

using Spot = JobFiles::Spot;

struct AccessWords {
  Access access;
  const char* verb;
  const char* adjective;
};

// The most telling first.
constexpr std::array<AccessWords, 3> accesses{{{Access::execute, "execute", "executable"},
                                               {Access::write, "write", "writable"},
                                               {Access::read, "read", "readable"}}};

// A loop of links brings one side back to a folder while the other goes deeper. A mount beneath
// that folder agrees with at most one of those depths, so a few visits find any difference.
constexpr int visits_for_each_pair = 4;

// One policy's side of a path.
struct View {
  const JobFiles* files;
  std::optional<Spot> spot;  // none in a loop of links

  [[nodiscard]] bool has_children() const { return spot && spot->place.depth == 0; }
  [[nodiscard]] View child(const std::string& name) const {
    return {files, spot ? files->follow(name, *spot) : std::nullopt};
  }
  [[nodiscard]] std::vector<const Placement*> visible() const {
    return spot ? files->visible_at(*spot) : std::vector<const Placement*>();
  }
  // With a null `only`, through any mount.
  [[nodiscard]] bool gives(Access access, const Placement* only) const {
    return spot && files->tree().grant(spot->place, access, only) != nullptr;
  }
  // Equal exactly when two mounts show the same file. Scratch folders all start empty.
  [[nodiscard]] std::string content(const Mount& mount) const {
    if (has_source(mount)) return "from " + source_at(mount, spot->path);
    return mount.kind == MountKind::scratch ? "scratch" : "the job's own " + spot->path;
  }

  [[nodiscard]] Stance stance(const Placement* shown) const {
    if (shown == nullptr) return {"absent"};
    if (shown->mount.kind == MountKind::hidden) return {"hidden", shown->origin};
    std::string text;
    for (const AccessWords& words : accesses) {
      if (gives(words.access, shown)) text.insert(0, std::string(words.adjective) + ", ");
    }
    if (text.empty()) return {"absent", shown->origin};
    const char* tree = files->is_in_pinned_image(shown->mount) ? " in the image" : "";
    return {text + content(shown->mount) + tree, shown->origin};
  }
};

struct Visit {
  std::string path;
  View before;
  View after;
  const Placement* link = nullptr;  // of `after`, that led away from where `before` went

  [[nodiscard]] bool leads_to_one_path() const {
    return before.spot && after.spot && before.spot->path == after.spot->path;
  }
};

// Questions about a mount of `before` and one of `after`.
struct Trees {
  const JobFiles& before;
  const JobFiles& after;

  // A change of `image` is judged as a setting, but `read host` never stands for a pinned image.
  [[nodiscard]] bool are_one(const Mount& old, const Mount& now) const {
    return old.kind == now.kind ||
           !(before.is_in_pinned_image(old) || after.is_in_pinned_image(now));
  }

  // Do the two show one file, where their sources give it one name? A mount of /var shows the link
  // /var/run, while a mount of /var/run shows what that leads to.
  [[nodiscard]] bool agree(const Mount& old, const Mount& now) const {
    const auto follows_link = [](const Mount& mount) {
      return has_source(mount) && through_usual_link(mount.source) != mount.source;
    };
    return are_one(old, now) && (follows_link(old) || !follows_link(now));
  }

  // Is `old` missing on every host that lacks the optional sources in `missing`?
  [[nodiscard]] bool is_missing(const Mount& old, const std::vector<const Mount*>& missing) const {
    const auto holds_it = [&](const Mount* gone) {
      return is_within(old.source, gone->source) && are_one(old, *gone);
    };
    return old.optional && has_source(old) && std::ranges::any_of(missing, holds_it);
  }
};

// What `before` shows on a host that lacks the optional sources in `missing`.
const Placement* shown_without(const Trees& trees, const View& before,
                               const std::vector<const Mount*>& missing) {
  for (const Placement* placement : before.visible()) {
    if (!trees.is_missing(placement->mount, missing)) return placement;
  }
  return nullptr;
}

// A name beneath the path that neither side mentions.
std::string fresh_name(const std::set<std::string>& mentioned) {
  std::string fresh = "x";
  while (mentioned.contains(fresh)) fresh += 'x';
  return fresh;
}

Patterns programs_of(const Policy& policy) {
  Patterns patterns;
  for (const auto& program : policy.process.run) patterns.push_back(program.value);
  return patterns;
}

bool runs_anything(const Policy& policy) {
  return is_subset({"/**"}, process_rules_of(policy.process).run);
}

std::set<std::string> names_beneath(const Visit& visit) {
  std::set<std::string> names;
  for (const View* view : {&visit.before, &visit.after}) {
    if (!view->has_children()) continue;
    for (const auto& child : view->files->tree().node(view->spot->place.node).children) {
      names.insert(child.first);
    }
  }
  return names;
}

// Inputs, layers, fetched files, and the files that come with a `network` block.
bool is_of_another_domain(const Mount& mount) {
  return mount.kind == MountKind::input || mount.kind == MountKind::layer ||
         mount.kind == MountKind::supplied ||
         (mount.kind == MountKind::generated && mount.path == resolver_settings_path);
}

// What the runtime provides tells nothing of the host, apart from terminals. Where `before` has
// none, those are judged as a limit.
bool grants_nothing_new(const Placement& placement, bool had_terminals) {
  const MountKind kind = placement.mount.kind;
  return placement.is_provided &&
         (!had_terminals || (kind != MountKind::terminals && kind != MountKind::device));
}

class Walk {
 public:
  Walk(const Trees& trees, const Sides& sides)
      : trees_(trees),
        mounts_may_move_(!sides.binds_unwritten()),
        names_programs_(!sides.before.process.run.empty()),
        had_terminals_(sides.before.limits.values.terminals > 0),
        queue_{{"/", {&trees.before, Spot()}, {&trees.after, Spot()}}} {
    if (mounts_may_move_ && names_programs_ && !runs_anything(sides.before))
      bound_programs_ = programs_of(sides.after);
  }

  // Breadth first, so the examples are short.
  Changes run() {
    while (!queue_.empty()) {
      const Visit visit = std::move(queue_.front());
      queue_.pop_front();
      judge(visit);
      if (!is_worth_entering(visit)) continue;
      std::set<std::string> names = names_beneath(visit);
      names.insert(fresh_name(names));
      for (const std::string& name : names) enter(visit, name);
    }
    return std::move(changes_);
  }

  [[nodiscard]] bool has_reported(const Placement* cause) const { return causes_.contains(cause); }

 private:
  bool is_worth_entering(const Visit& visit) {
    if (!visit.before.has_children() && !visit.after.has_children()) return false;
    const auto node_of = [](const View& view) {
      return view.spot ? (2 * view.spot->place.node) + (view.has_children() ? 1 : 2) : 0;
    };
    const std::string before = visit.before.spot ? visit.before.spot->path : "";
    if (!entered_.emplace(before, visit.after.spot->path).second) return false;
    return ++visits_[{node_of(visit.before), node_of(visit.after)}] <= visits_for_each_pair;
  }

  void enter(const Visit& from, const std::string& name) {
    Visit next{join_path(from.path, name), from.before.child(name), from.after.child(name),
               from.link};
    if (!next.after.spot) return;
    // Where links agree, their target is judged under its own name.
    if (next.leads_to_one_path() && next.after.spot->path != next.path) return;
    const Placement* link = from.after.files->link_at(*from.after.spot, name);
    if (link != nullptr && link->is_provided) return;
    if (next.link == nullptr) next.link = link;
    queue_.push_back(std::move(next));
  }

  void judge(const Visit& visit) {
    std::vector<const Mount*> missing;
    for (const Placement* shown : visit.after.visible()) {
      if ((is_of_another_domain(shown->mount) || grants_nothing_new(*shown, had_terminals_)) &&
          visit.leads_to_one_path()) {
        return;
      }
      judge(visit, *shown, shown_without(trees_, visit.before, missing));
      missing.push_back(&shown->mount);
    }
  }

  void judge(const Visit& visit, const Placement& shown, const Placement* old) {
    const bool is_same = old != nullptr && old->mount.kind != MountKind::hidden &&
                         trees_.agree(old->mount, shown.mount) &&
                         visit.before.content(old->mount) == visit.after.content(shown.mount);
    // A relative link in a folder leads elsewhere if the folder is reached at another place.
    const bool is_in_one_place = !is_tree(shown.mount) || visit.leads_to_one_path();
    for (const AccessWords& words : accesses) {
      if (!visit.after.gives(words.access, &shown)) continue;
      const bool was_given = visit.before.gives(words.access, nullptr);
      const bool was_same = is_same && visit.before.gives(words.access, old);
      if (was_same && is_in_one_place) continue;
      if (was_given && may_move(visit, shown, old, words.access)) continue;
      Change change{visit.path, visit.before.stance(old), visit.after.stance(&shown),
                    fmt::format("{} {}", words.verb, visit.path)};
      if (was_same) {
        change.before.value += ", at " + visit.before.spot->path;
        change.after.value += ", at " + visit.after.spot->path;
        change.example = "follow a relative link in " + visit.path;
        change.certain = false;
      }
      if (!was_given)
        change.query = {words.verb,
                        words.access == Access::read ? telling_path(visit) : visit.path};
      if (visit.link != nullptr) change.after.origin = visit.link->origin;
      report(visit.link != nullptr ? visit.link : &shown, old, std::move(change));
      return;
    }
  }

  // A ceiling's sources are judged apart from their places.
  [[nodiscard]] bool may_move(const Visit& visit, const Placement& shown, const Placement* old,
                              Access access) const {
    if (!mounts_may_move_ || (names_programs_ && access == Access::execute)) return false;
    // Only a scratch folder has room to share.
    if (access == Access::write && (old == nullptr || old->mount.kind != shown.mount.kind))
      return false;
    if (bound_programs_.empty()) return true;
    // Another program must not take the name of one that the ceiling may `run`. A link can do that,
    // at such a path or where the host's own links pass, as they do in /etc/alternatives.
    if (visit.link != nullptr && old != nullptr && is_tree(old->mount)) return false;
    return !find_path({{with_all_beneath(visit.path)}, bound_programs_}, {});
  }

  // Either side can list a folder that only holds its mounts, so a name in it shows the difference.
  static std::string telling_path(const Visit& visit) {
    const View& before = visit.before;
    if (!before.spot || !before.files->tree().is_bare_folder(before.spot->place)) return visit.path;
    return join_path(visit.path, fresh_name(names_beneath(visit)));
  }

  void report(const Placement* cause, const Placement* old, Change change) {
    causes_.insert(cause);
    if (reported_.emplace(cause, old).second) changes_.push_back(std::move(change));
  }

  const Trees& trees_;
  bool mounts_may_move_;
  bool names_programs_;
  bool had_terminals_;
  Patterns bound_programs_;  // the policy's `run` rules, if a ceiling's rule some program out
  std::deque<Visit> queue_;
  std::set<std::pair<std::string, std::string>> entered_;
  std::map<std::pair<std::size_t, std::size_t>, int> visits_;
  std::set<std::pair<const Placement*, const Placement*>> reported_;
  std::set<const Placement*> causes_;
  Changes changes_;
};

// The host's paths at which access can change: where a mount starts, and where another covers it.
void add_source_borders(const JobFiles& files, std::set<std::string>& borders) {
  for (const Placement& placement : files.placements()) {
    const Mount& mount = placement.mount;
    if (has_source(mount)) borders.insert(mount.source);
    for (const Placement* outer : files.visible_at(*files.follow(parent_path(mount.path), {}))) {
      if (has_source(outer->mount)) borders.insert(source_at(outer->mount, mount.path));
    }
  }
}

// Does the ceiling expose the file on every host on which the policy does?
bool is_granted(const Trees& trees, const std::vector<JobFiles::Exposure>& granted,
                const JobFiles::Exposure& wanted) {
  return std::ranges::any_of(granted, [&](const JobFiles::Exposure& grant) {
    return trees.agree(grant.by->mount, wanted.by->mount) &&
           std::ranges::all_of(grant.missing, [&](const Mount* over) {
             return trees.is_missing(*over, wanted.missing);
           });
  });
}

Changes sources_beyond(const Trees& trees, const Walk& walk) {
  const auto& [ceiling, policy] = trees;
  std::set<std::string> borders;
  add_source_borders(ceiling, borders);
  add_source_borders(policy, borders);
  Changes changes;
  std::set<const Placement*> reported;
  for (const std::string& source : borders) {
    for (const AccessWords& words : accesses) {
      const auto granted = ceiling.exposures(source, words.access);
      for (const JobFiles::Exposure& wanted : policy.exposures(source, words.access)) {
        const Placement* by = wanted.by;
        if (by->is_provided || is_granted(trees, granted, wanted)) continue;
        if (walk.has_reported(by) || !reported.insert(by).second) continue;
        changes.push_back(
            {(policy.is_in_pinned_image(by->mount) ? "the image's " : "the host's ") + source,
             {fmt::format("not {}", words.adjective)},
             {words.adjective, by->origin},
             fmt::format("{} it through the mount at {}", words.verb, by->mount.path)});
      }
    }
  }
  return changes;
}

}  // namespace

Changes wider_paths(const Sides& sides) {
  const JobFiles before(sides.before);
  const JobFiles after(sides.after);
  const Trees trees{before, after};
  Walk walk(trees, sides);
  Changes changes = walk.run();
  if (!sides.is_ceiling) return changes;
  for (Change& change : sources_beyond(trees, walk)) changes.push_back(std::move(change));
  return changes;
}

Changes neutral_paths(const Sides& sides) {
  const JobFiles before(sides.before);
  const JobFiles after(sides.after);
  const auto stance_of = [](const Placement& placement) {
    return Stance{placement.mount.optional ? "optional" : "required", placement.origin};
  };
  Changes changes;
  for (const Placement& placement : after.placements()) {
    const Mount& mount = placement.mount;
    const auto spot = has_source(mount) ? before.follow(mount.path, {}) : std::nullopt;
    const Placement* old = spot ? before.tree().node(spot->place.node).own : nullptr;
    if (old != nullptr && old->mount.path == mount.path && old->mount.source == mount.source &&
        old->mount.optional != mount.optional) {
      changes.push_back({mount.path, stance_of(*old), stance_of(placement)});
    }
  }
  return changes;
}

}  // namespace policyc::compiler
