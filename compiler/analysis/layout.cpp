// The layout starts with what every job has, such as /out and /proc. Each path rule then claims one
// place, and two rules for one place must agree. Last, each place is held against the nearest one
// above it: after `link "/lib" to "usr/lib"`, a `read "/lib/x"` is an error, because nothing can be
// mounted beneath a link.
//
// Two kinds of place give way to the rest, so that they are never the cause of an error: the parts
// of /etc that the standard profiles mount, and what the runtime provides unasked.
#include "compiler/analysis/layout.h"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>
#include <set>

#include "compiler/analysis/hidden_files.h"
#include "compiler/analysis/provided_places.h"
#include "runtime/base/path.h"

namespace policyc::compiler {
namespace {

constexpr std::array generated_files{"/etc/group", "/etc/hosts", "/etc/passwd"};
constexpr std::array runtime_folders{"/code", "/in", "/out", "/proc"};
constexpr std::array network_places{std::pair{MountKind::generated, resolver_settings_path},
                                    std::pair{MountKind::supplied, job_authority_folder}};

std::uint64_t new_files_of(const InputBlock& input) {
  const bool is_usual = !input.writable.value || input.new_files.value == usual_new_files;
  return is_usual ? 0 : input.new_files.value;
}

Places built_in_places(const Policy& policy) {
  Places places;
  const auto add = [&](const Mount& mount, const Origin& origin = {}) {
    places.emplace(mount.path, Placement{mount, origin});
  };
  add({.kind = MountKind::code, .path = "/code"});
  add({.kind = MountKind::output, .path = "/out"});
  add({.kind = MountKind::proc, .path = "/proc"});
  for (const char* path : generated_files) add({.kind = MountKind::generated, .path = path});
  for (const InputBlock& input : policy.inputs) {
    add({.kind = MountKind::input,
         .path = "/in/" + input.name,
         .source = input.name,
         .executable = input.executable.value,
         .size = input.writable.value ? input.size.value : Size{},
         .files = new_files_of(input),
         .rule = input.origin.location,
         .writable = input.writable.value},
        input.origin);
  }
  for (const FetchBlock& fetch : policy.fetches) {
    add({.kind = MountKind::supplied,
         .path = "/in/" + fetch.name,
         .source = fetch.name,
         .rule = fetch.origin.location},
        fetch.origin);
  }
  if (policy.session) {
    add({.kind = MountKind::supplied, .path = std::string(session_folder), .executable = true},
        policy.session->origin);
  }
  if (policy.networks.empty()) return places;
  const Origin& network = policy.networks.front().origin;
  for (const auto& [kind, path] : network_places)
    add({.kind = kind, .path = std::string(path), .rule = network.location}, network);
  return places;
}

Mount mount_of(const PathRule& rule) {
  Mount mount{.path = rule.path, .rule = rule.origin.location, .reason = rule.origin.reason};
  const std::string& source = rule.source.empty() ? rule.path : rule.source;
  switch (rule.kind) {
    case PathRuleKind::read:
    case PathRuleKind::execute:
      mount.kind = rule.from_host ? MountKind::host : MountKind::image;
      mount.source = source;
      mount.executable = rule.kind == PathRuleKind::execute;
      mount.optional = rule.optional;
      break;
    case PathRuleKind::device:
      mount.kind = MountKind::device;
      mount.source = source;
      mount.optional = rule.optional;
      break;
    case PathRuleKind::link:
      mount.kind = MountKind::link;
      mount.source = rule.source;
      break;
    case PathRuleKind::hide:
      mount.kind = MountKind::hidden;
      mount.optional = rule.optional;
      break;
    case PathRuleKind::scratch:
      mount.kind = MountKind::scratch;
      mount.executable = rule.executable.value;
      mount.size = rule.size.value;
      mount.files = rule.files.value;
      break;
  }
  return mount;
}

Mount mount_of(const LayerBlock& layer) {
  const bool is_writable = layer.writable.value;
  return {.kind = MountKind::layer,
          .path = layer.path.value,
          .source = layer.name,
          .executable = layer.executable.value,
          .size = is_writable ? layer.size.value : Size{},
          .files = is_writable ? layer.files.value : 0,
          .rule = layer.origin.location,
          .reason = layer.origin.reason,
          .writable = is_writable};
}

bool makes_code_executable(const Mount& mount) {
  return mount.kind == MountKind::image && mount.executable && mount.path == "/code" &&
         mount.source == "/code";
}

// What the runtime provides at or around the mount's place, if the two cannot both be there.
std::optional<std::string> reserved_place(const Mount& mount, bool has_network,
                                          bool is_among_approved_files) {
  if (mount.path == "/" && !is_tree(mount)) return "the read-only root";
  for (const char* folder : runtime_folders) {
    if (is_within(mount.path, folder) && !is_among_approved_files) return folder;
  }
  const bool can_hold_files = is_tree(mount) || mount.kind == MountKind::scratch;
  const auto clashes_with = [&](std::string_view place) {
    return is_within(mount.path, place) || (!can_hold_files && is_within(place, mount.path));
  };
  for (const char* file : generated_files) {
    if (clashes_with(file)) return file;
  }
  for (const auto& [kind, path] : network_places) {
    // A file can go over the host's own, but no folder can be made in a read-only tree.
    const bool has_no_room =
        kind == MountKind::supplied && is_tree(mount) && mount.path == parent_path(path);
    if (has_network && (clashes_with(path) || has_no_room))
      return fmt::format("{} for `network`", path);
  }
  return std::nullopt;
}

Diagnostic reserved_error(const Placement& placement, const std::string& reserved) {
  const std::string& path = placement.mount.path;
  return {Code::mount_reserved, placement.origin.span,
          fmt::format("`{}` cannot be set here: the runtime provides {}", path, reserved),
          path == "/code" ? "write `execute \"/code\"` to let the job execute its own files"
                          : "remove the rule, or choose another place"};
}

bool is_same_grant(const Mount& first, const Mount& second) {
  return first.kind == second.kind && first.source == second.source &&
         first.executable == second.executable && first.size == second.size &&
         first.files == second.files;
}

// A repeat is required if either rule is, and keeps the rule that gives a reason.
void merge_repeat(Placement& kept, const Placement& repeat) {
  const bool optional = kept.mount.optional && repeat.mount.optional;
  if (kept.mount.reason.empty() && !repeat.mount.reason.empty()) kept = repeat;
  kept.mount.optional = optional;
}

std::optional<Diagnostic> add_rule(Places& places, Placement placement, bool has_network) {
  if (makes_code_executable(placement.mount)) {
    placement.mount = {.kind = MountKind::code,
                       .path = "/code",
                       .executable = true,
                       .rule = placement.origin.location,
                       .reason = placement.origin.reason};
    places.insert_or_assign("/code", placement);
    return std::nullopt;
  }
  const Placement* outer = nearest_above(places, placement.mount.path);
  const bool is_among_approved_files =
      placement.mount.kind == MountKind::layer && outer != nullptr &&
      (outer->mount.kind == MountKind::input || outer->mount.kind == MountKind::code);
  if (const auto reserved = reserved_place(placement.mount, has_network, is_among_approved_files)) {
    return reserved_error(placement, *reserved);
  }
  Placement& kept = places.try_emplace(placement.mount.path, placement).first->second;
  if (is_same_grant(kept.mount, placement.mount)) {
    merge_repeat(kept, placement);
    return std::nullopt;
  }
  return Diagnostic{Code::mount_conflict,
                    placement.origin.span,
                    fmt::format("two rules put different things at `{}`", kept.mount.path),
                    "keep one of them; `execute` includes reading",
                    {{kept.origin.span, "the other rule is here"}}};
}

Diagnostic unreachable_error(const Placement& inner, const Placement& outer, std::string_view what,
                             std::string hint) {
  return {Code::mount_unreachable,
          inner.origin.span,
          fmt::format("`{}` lies beneath the {} `{}`", inner.mount.path, what, outer.mount.path),
          std::move(hint),
          {{outer.origin.span, fmt::format("the {} is here", what)}}};
}

std::string hint_beneath_link(const Mount& inner, const Mount& link) {
  const std::string target = join_path(parent_path(link.path), link.source);
  return fmt::format("name the place that the link leads to, `{}`",
                     normalise_path(target + inner.path.substr(link.path.size())));
}

std::optional<Diagnostic> check_nesting(const Placement& inner, const Placement* outer) {
  if (outer != nullptr) {
    if (outer->mount.kind == MountKind::link) {
      return unreachable_error(inner, *outer, "link", hint_beneath_link(inner.mount, outer->mount));
    }
    if (outer->mount.kind == MountKind::device) {
      return unreachable_error(inner, *outer, "device", "a device is a file, not a folder");
    }
    if (outer->mount.kind == MountKind::layer) {
      return unreachable_error(inner, *outer, "layer",
                               "a layer is mounted whole; choose another place");
    }
    if (outer->mount.kind == MountKind::supplied && inner.mount.kind == MountKind::layer) {
      return unreachable_error(inner, *outer, "runtime's folder", "choose another place");
    }
    if (outer->mount.kind == MountKind::hidden) {
      return unreachable_error(inner, *outer, "hidden path", "hide less, or choose another place");
    }
    // Even when "/" is mounted, /dev is the job's own.
    const bool is_own_folder = outer->mount.path == "/" && is_within(inner.mount.path, "/dev");
    if (inner.mount.kind == MountKind::link && is_tree(outer->mount) && !is_own_folder) {
      return unreachable_error(inner, *outer, "read-only tree",
                               "a link cannot be added to a read-only tree; put it elsewhere");
    }
  }
  if (inner.mount.kind == MountKind::hidden && (outer == nullptr || !is_tree(outer->mount))) {
    return Diagnostic{
        Code::hide_unmounted, inner.origin.span,
        fmt::format("`{}` is in no mounted tree, so this hides nothing", inner.mount.path),
        "correct the path, or remove the rule: what is not mounted does not exist for the job"};
  }
  return std::nullopt;
}

bool is_hidden_already(const Placement& inner, const Placement* outer) {
  return inner.mount.kind == MountKind::hidden && outer != nullptr &&
         outer->mount.kind == MountKind::hidden;
}

// A path sorts before every path that it starts, so this meets parents first.
Places those_that_fit(const Places& wanted, Diagnostics& errors) {
  Places placed;
  for (const auto& [path, placement] : wanted) {
    const Placement* outer = nearest_above(placed, path);
    if (is_hidden_already(placement, outer)) continue;
    if (auto error = check_nesting(placement, outer)) {
      errors.push_back(std::move(*error));
    } else {
      placed.emplace(path, placement);
    }
  }
  return placed;
}

auto places_beneath(const Places& places, const std::string& path) {
  // "0" is the character after "/".
  return std::ranges::subrange(places.lower_bound(path + "/"), places.lower_bound(path + "0"));
}

// Other files and folders can be mounted inside the setting, and it can lie in a whole /etc.
bool displaces_setting(const Places& own, const Mount& setting) {
  if (const auto same = own.find(setting.path); same != own.end())
    return !is_same_grant(same->second.mount, setting);
  const Placement* outer = nearest_above(own, setting.path);
  if (outer != nullptr && outer->mount.kind != MountKind::scratch &&
      (!is_tree(outer->mount) || outer->mount.path.starts_with("/etc/"))) {
    return true;
  }
  return std::ranges::any_of(places_beneath(own, setting.path), [](const auto& inner) {
    return inner.second.mount.kind == MountKind::link;
  });
}

// The rule at or above a path, if it keeps a place that gives way from being there.
const Placement* rule_over(const Places& places, const std::string& path) {
  if (const auto same = places.find(path); same != places.end()) return &same->second;
  const Placement* outer = nearest_above(places, path);
  const bool is_own_folder =
      outer != nullptr && outer->mount.path == "/" && is_within(path, "/dev");
  return is_own_folder ? nullptr : outer;
}

// Adds the path of each place that gave way to `kept_away`.
Places wanted_places(const Policy& policy, std::set<std::string>& kept_away, Diagnostics& errors) {
  Places wanted = built_in_places(policy);
  const auto add = [&](Placement placement) {
    if (auto error = add_rule(wanted, std::move(placement), !policy.networks.empty()))
      errors.push_back(std::move(*error));
  };
  std::vector<Placement> settings;
  std::vector<Placement> package_copies;
  for (const PathRule& rule : policy.paths) {
    Placement placement{mount_of(rule), rule.origin};
    if (is_standard_setting(placement.mount)) {
      const bool is_copy = placement.mount.source != placement.mount.path;
      (is_copy ? package_copies : settings).push_back(std::move(placement));
    } else {
      add(std::move(placement));
    }
  }
  for (const LayerBlock& layer : policy.layers) add({mount_of(layer), layer.origin});
  for (const Placement& setting : settings) {
    if (displaces_setting(wanted, setting.mount)) kept_away.insert(setting.mount.path);
  }
  for (Placement& setting : settings) {
    if (!kept_away.contains(setting.mount.path)) add(std::move(setting));
  }
  // A package's own copy of a setting is there only if no rule brings in the host's.
  for (Placement& copy : package_copies) {
    const std::string path = copy.mount.path;
    if (rule_over(wanted, path) == nullptr && places_beneath(wanted, path).empty()) {
      add(std::move(copy));
    } else {
      kept_away.insert(path);
    }
  }
  return wanted;
}

void add_provided_places(const Policy& policy, Places& places, std::set<std::string>& kept_away) {
  const auto has_room = [&](const Placement& it) {
    return rule_over(places, it.mount.path) == nullptr &&
           places_beneath(places, it.mount.path).empty();
  };
  Places added;
  for (const ProvidedGroup& group : provided_places(policy)) {
    const bool fits = std::ranges::all_of(group, has_room);
    for (const Placement& placement : group) {
      if (fits) {
        added.emplace(placement.mount.path, placement);
      } else {
        kept_away.insert(placement.mount.path);
      }
    }
  }
  places.merge(added);
}

// Could the job find anything of `path` through this mount, there or at another place?
bool shows_any_of(const Mount& mount, const std::string& path) {
  const auto overlaps = [&](const std::string& other) {
    return is_within(other, path) || is_within(path, other);
  };
  if (mount.kind == MountKind::hidden) return false;
  // A mount at "/" leaves /dev out.
  if (mount.path == "/" && is_within(path, "/dev")) return false;
  return overlaps(mount.path) || (has_source(mount) && overlaps(mount.source));
}

// A `hide` that has kept a place away has done its work, if nothing else is left for it to cover.
void drop_spent_hides(Places& places, const std::set<std::string>& kept_away) {
  for (const std::string& path : kept_away) {
    const Placement* rule = rule_over(places, path);
    if (rule == nullptr || rule->mount.kind != MountKind::hidden) continue;
    const std::string hidden = rule->mount.path;
    const auto shows_it = [&](const auto& it) { return shows_any_of(it.second.mount, hidden); };
    if (std::ranges::none_of(places, shows_it)) places.erase(hidden);
  }
}

}  // namespace

const Placement* nearest_above(const Places& places, std::string_view path) {
  while (path != "/") {
    path = path.substr(0, std::max<std::size_t>(1, path.rfind('/')));
    if (const auto found = places.find(path); found != places.end()) return &found->second;
  }
  return nullptr;
}

Layout lay_out(const Policy& policy) {
  Layout layout;
  std::set<std::string> kept_away;
  Places wanted = wanted_places(policy, kept_away, layout.diagnostics);
  add_provided_places(policy, wanted, kept_away);
  drop_spent_hides(wanted, kept_away);
  Places placed = those_that_fit(wanted, layout.diagnostics);
  if (hide_everywhere(placed, policy.image.value, layout.diagnostics))
    placed = those_that_fit(placed, layout.diagnostics);
  for (auto& [path, placement] : placed) layout.placements.push_back(std::move(placement));
  return layout;
}

}  // namespace policyc::compiler
