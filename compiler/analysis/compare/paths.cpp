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

#include "compiler/analysis/compare/domains.h"
#include "compiler/analysis/compare/job_files.h"
#include "runtime/support/path.h"

namespace policyc {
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
  // A change of `image` is judged as a setting, but `read host` never stands for a pinned image.
  [[nodiscard]] bool are_of_one_tree(const Mount& old, const Mount& now) const {
    return old.kind == now.kind ||
           !(before.files->is_in_pinned_image(old) || after.files->is_in_pinned_image(now));
  }
};

// What `before` shows on a host that lacks the optional sources in `missing`.
const Placement* shown_without(const Visit& visit, const std::vector<const Mount*>& missing) {
  for (const Placement* placement : visit.before.visible()) {
    const Mount& mount = placement->mount;
    const auto holds_it = [&](const Mount* gone) {
      return is_within(mount.source, gone->source) && visit.are_of_one_tree(mount, *gone);
    };
    if (!mount.optional || !has_source(mount) || std::ranges::none_of(missing, holds_it)) {
      return placement;
    }
  }
  return nullptr;
}

std::set<std::string> names_beneath(const Visit& visit) {
  std::set<std::string> names;
  for (const View* view : {&visit.before, &visit.after}) {
    if (!view->has_children()) continue;
    for (const auto& child : view->files->tree().node(view->spot->place.node).children) {
      names.insert(child.first);
    }
  }
  std::string fresh = "x";
  while (!names.insert(fresh).second) fresh += 'x';
  return names;
}

// Inputs, fetched files, and the files that come with a `network` block.
bool is_of_another_domain(const Mount& mount) {
  return mount.kind == MountKind::input || mount.kind == MountKind::supplied ||
         (mount.kind == MountKind::generated && mount.path == resolver_settings_path);
}

class Walk {
 public:
  Walk(const JobFiles& before, const JobFiles& after, const Sides& sides)
      : is_ceiling_(sides.is_ceiling),
        names_programs_(!sides.before.process.run.empty()),
        queue_{{"/", {&before, Spot()}, {&after, Spot()}}} {}

  // Breadth first, so the examples are short.
  Changes run() {
    while (!queue_.empty()) {
      const Visit visit = std::move(queue_.front());
      queue_.pop_front();
      judge(visit);
      if (!is_worth_entering(visit)) continue;
      for (const std::string& name : names_beneath(visit)) enter(visit, name);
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
    if (next.link == nullptr) next.link = from.after.files->link_at(*from.after.spot, name);
    queue_.push_back(std::move(next));
  }

  void judge(const Visit& visit) {
    std::vector<const Mount*> missing;
    for (const Placement* shown : visit.after.visible()) {
      if (is_of_another_domain(shown->mount) && visit.leads_to_one_path()) return;
      judge(visit, *shown, shown_without(visit, missing));
      missing.push_back(&shown->mount);
    }
  }

  void judge(const Visit& visit, const Placement& shown, const Placement* old) {
    const bool is_same = old != nullptr && old->mount.kind != MountKind::hidden &&
                         visit.are_of_one_tree(old->mount, shown.mount) &&
                         visit.before.content(old->mount) == visit.after.content(shown.mount);
    for (const AccessWords& words : accesses) {
      if (!visit.after.gives(words.access, &shown)) continue;
      const bool was_given = visit.before.gives(words.access, nullptr);
      // A ceiling's sources are judged apart from their places, unless that would let another
      // program take the name of one that the ceiling may `run`.
      const bool may_move = is_ceiling_ && !(names_programs_ && words.access == Access::execute);
      if (may_move ? was_given : is_same && visit.before.gives(words.access, old)) continue;
      Change change{visit.path, visit.before.stance(old), visit.after.stance(&shown),
                    fmt::format("{} {}", words.verb, visit.path)};
      if (!was_given) change.query = {words.verb, visit.path};
      if (visit.link != nullptr) change.after.origin = visit.link->origin;
      report(visit.link != nullptr ? visit.link : &shown, old, std::move(change));
      return;
    }
  }

  void report(const Placement* cause, const Placement* old, Change change) {
    causes_.insert(cause);
    if (reported_.emplace(cause, old).second) changes_.push_back(std::move(change));
  }

  bool is_ceiling_;
  bool names_programs_;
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

Changes sources_beyond(const JobFiles& ceiling, const JobFiles& policy, const Walk& walk) {
  std::set<std::string> borders;
  add_source_borders(ceiling, borders);
  add_source_borders(policy, borders);
  Changes changes;
  std::set<const Placement*> reported;
  for (const std::string& source : borders) {
    for (const AccessWords& words : accesses) {
      // What a ceiling grants of an image, it does not grant of the host.
      const Placement* by = policy.exposing(source, words.access, true);
      const bool on_host = by != nullptr;
      if (!on_host) by = policy.exposing(source, words.access, false);
      if (by == nullptr || ceiling.exposing(source, words.access, on_host) != nullptr) continue;
      if (walk.has_reported(by) || !reported.insert(by).second) continue;
      changes.push_back({(on_host ? "the host's " : "the image's ") + source,
                         {fmt::format("not {}", words.adjective)},
                         {words.adjective, by->origin},
                         fmt::format("{} it through the mount at {}", words.verb, by->mount.path)});
    }
  }
  return changes;
}

}  // namespace

Changes wider_paths(const Sides& sides) {
  const JobFiles before(sides.before);
  const JobFiles after(sides.after);
  Walk walk(before, after, sides);
  Changes changes = walk.run();
  if (!sides.is_ceiling) return changes;
  for (Change& change : sources_beyond(before, after, walk)) changes.push_back(std::move(change));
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

}  // namespace policyc
