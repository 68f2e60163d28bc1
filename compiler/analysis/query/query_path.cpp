// A path is followed as the job would follow it: through the policy's links, those of /proc, and
// those that this host has in the mounted folders. Whatever the policy alone does not settle is
// said beside the answer.
#include <fcntl.h>

#include <algorithm>

#include "compiler/analysis/job_tree.h"
#include "compiler/analysis/path_search.h"
#include "compiler/analysis/query/query.h"
#include "runtime/base/file.h"
#include "runtime/base/links.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/rules/patterns/name_filter.h"
#include "runtime/rules/patterns/pattern.h"

namespace policyc::compiler {
namespace {

bool is_own_process(std::string_view path, std::string_view entry) {
  if (!path.starts_with("/proc/")) return false;
  return pattern_matches(fmt::format("/proc/self/{}", entry), path) ||
         pattern_matches(fmt::format("/proc/thread-self/{}", entry), path);
}

// The links of /proc that only a running job can follow, and whatever is a process's own.
bool depends_on_processes(const std::string& path) {
  const bool is_numbered = path.size() > 6 && path[6] >= '0' && path[6] <= '9';
  return is_numbered || is_own_process(path, "fd/*/**") || is_own_process(path, "exe") ||
         is_own_process(path, "task/*/**") || is_own_process(path, "map_files/*");
}

class PathQuery {
 public:
  PathQuery(const Policy& policy, const JobFiles& files, Access access, const std::string& path)
      : policy_(policy),
        files_(files),
        access_(access),
        answer_{false, fmt::format("{} {}", to_string(access), path), "denied"} {}

  Answer ask(const std::string& path) {
    const auto reached =
        follow_links(path, [&](const std::string& place) { return link_at(place); });
    if (!reached) {
      answer_.cause = reached.error().message;
    } else if (is_within(*reached, "/proc")) {
      judge_in_proc(*reached);
    } else {
      judge(*reached);
    }
    answer_.place = reached.value_or("");
    if (answer_.allowed) answer_.outcome = "allowed";
    return answer_;
  }

 private:
  void depends_on(std::string_view what, const std::string& why) {
    if (answer_.advice.empty()) answer_.advice = fmt::format("this depends on {}: {}", what, why);
  }

  std::optional<std::string> link_at(const std::string& path) {
    // A path is mostly asked about just after its folder.
    if (const std::string folder = parent_path(path); folder != last_.path)
      last_ = *files_.follow(folder, {});
    if (const Placement* own = files_.link_at(last_, base_name(path))) return own->mount.source;
    last_ = *files_.follow(base_name(path), last_);
    if (is_own_process(path, "root")) return "/";
    if (is_own_process(path, "cwd")) {
      depends_on("the job", "it starts in " + policy_.process.workdir.value);
      return policy_.process.workdir.value;
    }
    const auto visible = files_.visible_at(last_);
    if (visible.empty() || !has_source(visible.front()->mount)) return std::nullopt;
    const Mount& mount = visible.front()->mount;
    if (!files_.is_in_pinned_image(mount)) return host_link_at(path, mount);
    depends_on("the image", "a link in it may lead elsewhere");
    return std::nullopt;
  }

  // As the runtime takes a link of the host: in a mounted folder or in its own place, it is the
  // job's to follow. One of `usual_links` is mounted, and any other refuses the job.
  std::optional<std::string> host_link_at(const std::string& path, const Mount& mount) {
    const std::string source = source_at(mount, path);
    auto target = link_target(AT_FDCWD, source);
    if (path == mount.path) {
      const auto real = real_path(source);
      if (!real && mount.optional)
        depends_on("the host", source + " is optional, and missing here");
      if (!real || is_as_compiled(source, *real)) return std::nullopt;
      if (!target || path != source) {
        depends_on("the host",
                   fmt::format("here a link leads from {} to {}, so a job {}", source, *real,
                               is_standard_setting(mount) ? "lacks it" : "is refused"));
        return std::nullopt;
      }
    }
    if (target) depends_on("the host", fmt::format("here {} is a link to {}", source, *target));
    return target;
  }

  void judge(const std::string& path) {
    const JobTree& tree = files_.tree();
    const JobTree::Place place = files_.follow(path, {})->place;
    const auto& visible = tree.node(place.node).visible;
    if (path == "/in" || tree.is_bare_folder(place)) {
      answer_.allowed = access_ == Access::read;
      answer_.cause = "it is a folder that holds only what is mounted beneath it";
      return;
    }
    if (visible.empty()) {
      answer_.cause = "nothing is mounted there";
      return;
    }
    const Placement* granting = tree.grant(place, access_, nullptr);
    const Placement& deciding = granting != nullptr ? *granting : *visible.front();
    if (&deciding != visible.front())
      depends_on("the host", fmt::format("it must lack {}", visible.front()->mount.source));
    answer_.allowed = granting != nullptr;
    answer_.rule = deciding.origin;
    if (!deciding.origin.is_written())
      answer_.cause = fmt::format("the runtime provides {}", deciding.mount.path);
    if (answer_.allowed && deciding.mount.kind == MountKind::input && path != deciding.mount.path)
      note_if_left_out(deciding.mount, path.substr(deciding.mount.path.size() + 1));
  }

  // The answer is of the place, as an assertion is. A job may make the file in a writable input.
  void note_if_left_out(const Mount& mount, const std::string& name) {
    const InputBlock& input = *std::ranges::find(policy_.inputs, mount.source, &InputBlock::name);
    const NameFilter names{input.files.value, input.exclude.value};
    std::string reason;
    if (names.excludes_it_or_a_parent(name)) {
      reason = fmt::format("`exclude` leaves out {}", join(names.exclude, " and "));
    } else if (!names.matches(name)) {
      reason = fmt::format("`files` takes only {}", join(names.files, " and "));
    } else {
      return;
    }
    if (!answer_.advice.empty()) answer_.advice += "; ";
    answer_.advice += fmt::format("but the job is given no such file: the input's {}", reason);
  }

  void judge_in_proc(const std::string& path) {
    const bool is_log = is_own_process(path, "fd/1") || is_own_process(path, "fd/2");
    if (is_log || is_own_process(path, "fd/0")) {
      answer_.allowed = access_ == Access::read || (is_log && access_ == Access::write);
      answer_.cause = "it is one of the job's standard streams";
      return;
    }
    const bool is_emptied = std::ranges::count(revealing_proc_files, path) > 0;
    answer_.allowed = access_ == Access::read && !is_emptied;
    answer_.cause = is_emptied ? "the runtime hides it" : "the runtime provides /proc, read-only";
    answer_.depends_on_processes = depends_on_processes(path);
    if (answer_.depends_on_processes)
      depends_on("the job", "on its processes, and what they have open");
    if (const BoundaryTraits boundary = traits_of(policy_.boundary.value); boundary.has_own_kernel)
      depends_on(boundary.title, "it has a /proc of its own");
  }

  const Policy& policy_;
  const JobFiles& files_;
  Access access_;
  Answer answer_;
  JobFiles::Spot last_;
};

}  // namespace

Answer query_path(const Policy& policy, const JobFiles& files, Access access,
                  const std::string& path) {
  return PathQuery(policy, files, access, path).ask(path);
}

Answer query_host_path(const JobFiles& files, Access access, const std::string& path) {
  const std::string subject = fmt::format("{} host {}", to_string(access), path);
  const std::string written = normalise_path(path);
  const auto real = follow_links(path, [](auto& place) { return link_target(AT_FDCWD, place); });
  for (const std::string& name : {written, real.value_or(written)}) {
    for (const Placement& placement : files.placements()) {
      const Mount& mount = placement.mount;
      if (!has_source(mount) || files.is_in_pinned_image(mount) ||
          !find_source_path(files.tree(), placement, with_all_beneath(name), access)) {
        continue;
      }
      const std::string place =
          is_within(name, mount.source) ? rebased_path(name, mount.source, mount.path) : mount.path;
      return {true, subject, "allowed, as " + place, placement.origin, "", "", place};
    }
  }
  return {false, subject, "denied", {}, "no mount gives the job that access to any of it"};
}

}  // namespace policyc::compiler
