#include "runtime/format/listed_links.h"

#include <algorithm>
#include <map>

#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc {
namespace {

constexpr std::size_t most_names_followed = 1024;

using ListsByFolder = std::map<std::string, const FileList*>;

ListsByFolder input_lists(const Request& request) {
  ListsByFolder lists;
  for (const auto& [name, files] : request.inputs) lists["/in/" + name] = &files;
  return lists;
}

ListsByFolder all_lists(const Request& request) {
  ListsByFolder lists = input_lists(request);
  lists["/code"] = &request.code;
  return lists;
}

bool shows_host_files(const Mount& mount) {
  return mount.kind == MountKind::host || mount.kind == MountKind::image;
}

struct Route {
  enum class End : std::uint8_t { reached, loop, unknown };
  End end = End::reached;
  std::string place = "/";
  std::string first_list{};  // the folder of the first listed link on the way
};

// Follows a path as the kernel would, through the lists' links and the policy's own: with `a → .`
// in a list, `a/..` leaves the folder although its text does not. The host's links are not known
// here, so the end is unknown after a `..` among the host's files, or a step into /proc.
class LinkFollower {
 public:
  LinkFollower(ListsByFolder lists, const MountTable& mounts)
      : lists_(std::move(lists)), mounts_(mounts) {}

  [[nodiscard]] Route follow(const std::string& path) const {
    Route route;
    int links = 0;
    std::size_t names = 0;
    route.end = follow_from(route, path, links, names);
    route.place = through_usual_link(route.place);
    return route;
  }

 private:
  Route::End follow_from(Route& route, std::string_view path, int& links,
                         std::size_t& names) const {
    if (path.starts_with('/')) route.place = "/";
    for (const std::string_view name : split(path, '/')) {
      if (++names > most_names_followed) return Route::End::unknown;
      if (name.empty() || name == ".") continue;
      if (name == "..") {
        if (is_among_host_files(route.place)) return Route::End::unknown;
        route.place = parent_path(route.place);
        continue;
      }
      std::string next = join_path(route.place, name);
      if (next == "/proc") return Route::End::unknown;
      const std::string* target = target_at(next, route);
      if (target == nullptr) {
        route.place = std::move(next);
        continue;
      }
      if (++links > kernel_link_limit) return Route::End::loop;
      const Route::End end = follow_from(route, *target, links, names);
      if (end != Route::End::reached) return end;
    }
    return Route::End::reached;
  }

  [[nodiscard]] bool is_among_host_files(const std::string& place) const {
    const auto holds = [&](const auto& list) { return is_within(place, list.first); };
    return std::ranges::none_of(lists_, holds) && std::ranges::any_of(mounts_, [&](auto& mount) {
             return shows_host_files(mount) && is_within(place, mount.path);
           });
  }

  const std::string* target_at(std::string_view place, Route& route) const {
    for (const auto& [folder, files] : lists_) {
      if (place == folder || !is_within(place, folder)) continue;
      const ListedFile* file = find_listed(*files, place.substr(folder.size() + 1));
      if (file == nullptr || !file->link_target) return nullptr;
      if (route.first_list.empty()) route.first_list = folder;
      return &*file->link_target;
    }
    const auto link = std::ranges::find_if(
        mounts_, [&](const Mount& it) { return it.kind == MountKind::link && it.path == place; });
    return link == mounts_.end() ? nullptr : &link->source;
  }

  ListsByFolder lists_;
  const MountTable& mounts_;
};

bool leaves_its_list(const Route& route) {
  return route.end == Route::End::unknown ||
         (route.end == Route::End::reached && !is_within(route.place, route.first_list));
}

bool has_mount_like(const MountTable& mounts, const Mount& wanted) {
  return std::ranges::any_of(mounts, [&](const Mount& own) {
    return own.kind == wanted.kind && is_within(wanted.path, own.path) &&
           (!shows_host_files(own) ||
            rebased_path(wanted.path, own.path, own.source) == wanted.source);
  });
}

// Where the verifier has files that the job has not. The outputs are the job's own, and /proc shows
// the verifier's command and environment.
std::vector<std::string> places_of_verifier_alone(const Verifier& verifier, const Bundle& job,
                                                  const std::optional<Digest>& image_of_job) {
  std::vector<std::string> places{"/proc"};
  if (!verifier.code.empty()) places.emplace_back("/code");
  for (const Mount& mount : verifier.bundle.mounts) {
    if (!shows_host_files(mount)) continue;
    const bool is_of_other_image =
        mount.kind == MountKind::image && verifier.bundle.image_digest != image_of_job;
    if (is_of_other_image || !has_mount_like(job.mounts, mount))
      places.push_back(through_usual_link(mount.path));
    for (const Mount& hide : job.mounts) {
      if (hide.kind != MountKind::hidden || has_mount_like(verifier.bundle.mounts, hide)) continue;
      if (is_within(hide.path, mount.path) || is_within(mount.path, hide.path))
        places.push_back(through_usual_link(hide.path));
    }
  }
  return places;
}

Result<> check_links_for(const Verifier& verifier, const Request& request, const Bundle& bundle) {
  const std::vector<std::string> guarded =
      places_of_verifier_alone(verifier, bundle, request.image);
  const ListsByFolder lists = input_lists(request);
  const LinkFollower follower(lists, verifier.bundle.mounts);
  for (const auto& [folder, files] : lists) {
    for (const ListedFile& file : *files) {
      if (!file.link_target) continue;
      const std::string path = join_path(folder, file.name);
      const Route route = follower.follow(path);
      if (!leaves_its_list(route)) continue;
      const auto is_exposed = [&](const std::string& place) {
        return is_within(route.place, place) || is_within(place, route.place);
      };
      if (route.end == Route::End::reached && std::ranges::none_of(guarded, is_exposed)) continue;
      return fail(
          "{} is a link to {}, which could lead the verifier `{}` to files that the job may not "
          "see; remove the link, or name it in the input's `exclude`",
          printable(path), printable(shortened(*file.link_target, 200)), verifier.name);
    }
  }
  return {};
}

}  // namespace

std::vector<OutwardLink> outward_links(const Request& request, const Bundle& bundle) {
  std::vector<OutwardLink> links;
  const ListsByFolder lists = all_lists(request);
  const LinkFollower follower(lists, bundle.mounts);
  for (const auto& [folder, files] : lists) {
    for (const ListedFile& file : *files) {
      if (!file.link_target) continue;
      std::string path = join_path(folder, file.name);
      if (leaves_its_list(follower.follow(path)))
        links.push_back({std::move(path), *file.link_target});
    }
  }
  return links;
}

std::string place_behind_links(const std::string& path, const Request& request,
                               const Bundle& bundle) {
  return LinkFollower(all_lists(request), bundle.mounts).follow(path).place;
}

Result<> check_entry_links(const std::string& entry, const std::vector<std::string>& command,
                           const Request& request, const Bundle& bundle) {
  const Route route = LinkFollower(all_lists(request), bundle.mounts).follow(entry);
  if (route.first_list.empty() || !leaves_its_list(route)) return {};
  if (route.end == Route::End::unknown) {
    return fail("the entry program {} is behind a link that does not name its target plainly",
                printable(entry));
  }
  // A rule may name the program by way of one of the policy's links, as in `run "/bin/sh"`.
  const LinkFollower policy_links({}, bundle.mounts);
  const auto allows = [&](const std::string& pattern) {
    const Route named = policy_links.follow(pattern);
    return named.end == Route::End::reached && pattern_matches(named.place, route.place);
  };
  const auto programs = programs_taking(command, bundle.process);
  if (std::ranges::any_of(programs, allows)) return {};
  return fail("the entry program {} is a link to {}, and the policy's `run` rules allow only {}",
              printable(entry), printable(route.place), join(programs, ", "));
}

Result<> check_links_for_verifiers(const Request& request, const Bundle& bundle) {
  for (const Verifier& verifier : bundle.verifiers) TRY(check_links_for(verifier, request, bundle));
  return {};
}

}  // namespace policyc
