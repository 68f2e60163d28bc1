// Each tried path is followed through the links that the job can see, and judged by where it ends.
// Inside a mount, the job lacks at most the right to execute. Outside, it lacks a rule: a read of
// /etc/ssl/openssl.cnf gives `read "/etc/ssl/openssl.cnf"`, and several files of one folder give
// that folder. What may be private is not proposed, but listed as withheld, with the line to add by
// hand.
#include "compiler/learn/paths.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <set>

#include "compiler/learn/sensitive_files.h"
#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/broker_rules.h"
#include "runtime/request/job_view.h"

namespace policyc::compiler {
namespace {

constexpr std::size_t files_worth_a_folder = 4;

using Uses = std::set<std::string>;

const Mount* mount_over(const std::string& path, const MountTable& mounts) {
  const auto found = std::find_if(mounts.rbegin(), mounts.rend(),
                                  [&](const Mount& mount) { return is_within(path, mount.path); });
  return found == mounts.rend() ? nullptr : &*found;
}

bool has_mount_beneath(const std::string& path, const MountTable& mounts) {
  return std::ranges::any_of(mounts, [&](const Mount& it) { return is_within(it.path, path); });
}

// Follows the links that the job can see, since one in /usr may lead to something in /etc.
std::string destination_of(const std::string& path, const MountTable& mounts,
                           const std::string& image_root) {
  const auto target_at = [&](const std::string& place) -> std::optional<std::string> {
    const Mount* mount = mount_over(place, mounts);
    if (mount != nullptr && mount->kind == MountKind::link) return mount->source;
    if (mount == nullptr || !is_tree(*mount) || place == mount->path) return std::nullopt;
    const auto source =
        real_path_in(mount->kind == MountKind::image ? image_root : "", mount->source);
    if (!source) return std::nullopt;
    return link_target(AT_FDCWD, rebased_path(place, mount->path, *source));
  };
  return follow_links(path, target_at).value_or(normalise_path(path));
}

bool is_folder(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
}

bool is_top_level(const std::string& path) { return parent_path(path) == "/"; }

Addition rule(std::string line) { return {Section::filesystem, std::move(line), "", "", true}; }

void judge_mounted(const std::string& path, const Uses& uses, const Mount& mount, Needs& needs) {
  if (mount.kind == MountKind::hidden) {
    needs.withheld.push_back({path, fmt::format("the policy hides it ({})", mount.rule)});
    return;
  }
  if (mount.kind == MountKind::scratch && uses.contains("read") && !uses.contains("write") &&
      path_exists(path) && !is_folder(path)) {
    needs.withheld.push_back(
        {path,
         fmt::format("the job has its own {}; pass the file with --code or --input", mount.path)});
  }
  if (!uses.contains("execute") || mount.executable) return;
  if (mount.kind == MountKind::code) {
    needs.additions.push_back(rule(R"(execute "/code")"));
  } else if (mount.kind == MountKind::scratch) {
    needs.withheld.push_back(
        {"running a file in " + mount.path, "the job could then run whatever it writes",
         by_hand(rule(fmt::format(R"(scratch {} {{ executable = true because "…" }})",
                                  string_literal(mount.path))))});
  } else {
    needs.withheld.push_back({"running " + path, "the policy lets it be read, and no more"});
  }
}

// The host's files are never written. A private folder can stand in their place.
void judge_written(const std::string& path, const MountTable& mounts, const std::string& image_root,
                   Needs& needs) {
  const std::string folder = parent_path(path);
  if (!is_folder(real_path_in(image_root, folder).value_or("")) ||
      has_mount_beneath(folder, mounts) || !is_nameable(folder))
    return;
  Addition scratch = rule("scratch " + string_literal(folder));
  if (folder == "/var/tmp") {
    needs.additions.push_back(std::move(scratch));
  } else {
    needs.withheld.push_back({"writing in " + folder,
                              "a job never changes the host's files; results belong in /out",
                              by_hand(scratch)});
  }
}

// The source of what `hidden` covers. A mount with `as` gives it another name in the job.
std::string source_name_of(const Mount& hidden, const MountTable& mounts) {
  std::string source = hidden.path;
  for (const Mount& mount : mounts) {
    if (is_tree(mount) && is_within(hidden.path, mount.path))
      source = normalise_path(mount.source + "/" + hidden.path.substr(mount.path.size()));
  }
  return source;
}

std::optional<std::string> why_withheld(const std::string& path, const std::string& source,
                                        const MountTable& mounts) {
  for (const Mount& mount : mounts) {
    if (mount.kind != MountKind::hidden) continue;
    const std::string name = source_name_of(mount, mounts);
    const std::string hidden = real_path(name).value_or(name);
    if (is_within(source, hidden) || is_within(hidden, source))
      return fmt::format("the policy hides {} ({})", mount.path, mount.rule);
  }
  if (is_top_level(source) && is_folder(source)) return "it is a whole top-level folder";
  if (auto why = why_private_place(path)) return why;
  return why_private(source);
}

void judge_missing(const std::string& path, const Uses& uses, const MountTable& mounts,
                   Needs& needs) {
  const std::string source = real_path(path).value_or(path);
  if (!is_nameable(path) || !is_nameable(source)) {
    needs.withheld.push_back({path, "a policy cannot name this path"});
    return;
  }
  const auto why = why_withheld(path, source, mounts);
  const bool runs = uses.contains("execute") || (!why && holds_machine_code(source));
  const bool is_system = is_within(source, "/etc") || is_within(source, "/usr");
  Addition mount = rule(fmt::format("{}{} {}", runs ? "execute" : "read", is_system ? "" : " host",
                                    string_literal(source)));
  if (source != path) mount.line += " as " + string_literal(path);
  if (is_within(path, "/dev")) mount.line = "device " + string_literal(path);
  if (why) {
    needs.withheld.push_back({path, *why, by_hand(mount, true)});
  } else {
    needs.additions.push_back(std::move(mount));
  }
}

// An image holds nothing of the host, so only what the policy hides is withheld.
void judge_in_image(const std::string& path, const Uses& uses, const MountTable& mounts,
                    const std::string& image_root, Needs& needs) {
  const auto stored = real_path_in(image_root, path);
  if (!stored || has_mount_beneath(path, mounts) || !is_nameable(path)) return;
  if (uses == Uses{"examine"} && is_folder(*stored)) return;
  for (const Mount& mount : mounts) {
    if (mount.kind != MountKind::hidden) continue;
    const auto hidden = real_path_in(image_root, source_name_of(mount, mounts));
    if (!hidden || !(is_within(*stored, *hidden) || is_within(*hidden, *stored))) continue;
    needs.withheld.push_back(
        {path, fmt::format("the policy hides {} ({})", mount.path, mount.rule)});
    return;
  }
  const bool runs = uses.contains("execute") || holds_machine_code(*stored);
  needs.additions.push_back(
      rule(fmt::format("{} {}", runs ? "execute" : "read", string_literal(path))));
}

// Many files of one folder read better as that folder.
void merge_siblings(std::map<std::string, Uses>& missing, const MountTable& mounts) {
  std::map<std::string, std::vector<std::string>> folders;
  for (const auto& [path, uses] : missing) folders[parent_path(path)].push_back(path);
  for (const auto& [folder, paths] : folders) {
    if (paths.size() < files_worth_a_folder || real_path(folder) != folder ||
        has_mount_beneath(folder, mounts) || why_withheld(folder, folder, mounts))
      continue;
    missing[folder].insert("list");
    for (const std::string& path : paths) {
      // A link may lead out of the folder, so it is judged again once that is mounted.
      missing[folder].merge(missing[path]);
      missing.erase(path);
    }
  }
}

}  // namespace

void add_path_needs(const std::vector<TriedPath>& tried, const MountTable& mounts,
                    const std::string& image_root, Needs& needs) {
  std::map<std::string, Uses> destinations;
  for (const auto& [path, use] : tried)
    destinations[destination_of(path, mounts, image_root)].insert(use);

  std::map<std::string, Uses> missing;
  for (const auto& [path, uses] : destinations) {
    if (const Mount* mount = mount_over(path, mounts)) {
      judge_mounted(path, uses, *mount, needs);
    } else if (uses.contains("write") && !is_within(path, "/dev")) {
      judge_written(path, mounts, image_root, needs);
    } else if (!image_root.empty() && !is_within(path, "/dev")) {
      if (path != resolver_settings_path) judge_in_image(path, uses, mounts, image_root, needs);
    } else if (path_exists(path) && !has_mount_beneath(path, mounts)) {
      missing[path] = uses;
    }
  }
  missing.erase(std::string(resolver_settings_path));  // it comes with a `network` block
  merge_siblings(missing, mounts);
  for (const auto& [path, uses] : missing) {
    // A folder that was only passed on the way to a file comes with that file.
    const auto next = missing.lower_bound(path + "/");
    const bool leads_on = next != missing.end() && is_within(next->first, path);
    if (uses == Uses{"examine"} && (leads_on || (is_top_level(path) && is_folder(path)))) continue;
    judge_missing(path, uses, mounts, needs);
  }
}

}  // namespace policyc::compiler
