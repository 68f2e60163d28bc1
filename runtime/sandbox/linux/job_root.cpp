#include "runtime/sandbox/linux/job_root.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/path.h"
#include "runtime/sandbox/linux/generated_files.h"
#include "runtime/sandbox/linux/layer_mount.h"
#include "runtime/sandbox/linux/mount_calls.h"
#include "runtime/sandbox/linux/tree_mount.h"

namespace policyc::sandbox {
namespace {

// More than anybody would ask `fallocate` for, which fails at once if it cannot fit.
constexpr Size spare_room{1ULL << 50};
constexpr std::uint64_t spare_files = 1U << 30;
// On the root until it is sealed.
constexpr const char* staged_standard_input = ".stdin";

std::string relative(const std::string& path) { return path == "/" ? "." : path.substr(1); }

bool is_staged(const Mount& mount) {
  return mount.kind == MountKind::code || mount.kind == MountKind::input ||
         mount.kind == MountKind::supplied;
}

// The kernel tells nobody when a folder refuses a write, and a program may then go on to a wrong
// result. So a folder is never full. The supervisor stops a job that it sees over its allowance,
// and until then the files count toward `memory`, whose kills are recorded.
Result<Fd> new_scratch(const Mount& mount) {
  return new_mount("tmpfs",
                   {{"mode", "755"},
                    {"size", std::to_string(mount.size.bytes + spare_room.bytes)},
                    {"nr_inodes", std::to_string(mount.files + spare_files)}},
                   {.writable = true, .executable = mount.executable});
}

Result<Fd> write_new(int folder, const std::string& name, std::string_view content) {
  const Fd file = TRY(open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0644));
  TRY(write_all(file.get(), content));
  // A file that is open for writing would keep the root from becoming read-only.
  return open_beneath(folder, name, O_PATH);
}

}  // namespace

Result<JobRoot::StagingAccess> JobRoot::create() {
  // Only the supervisor writes here, and only the sizes that the request lists.
  top = TRY(new_mount("tmpfs", {{"mode", "755"}, {"size", "0"}, {"nr_inodes", "0"}},
                      {.writable = true, .executable = true}));
  // Stacked on "/", it hides nothing from this process, whose root stays the mount beneath.
  TRY(attach_mount(top.get(), TRY(open_file("/", O_PATH)).get()));
  TRY(landlock_.allow(top.get(), Grant::list, true));
  empty_folder_ = TRY(mount_point("/proc", true));
  empty_file_ = TRY(temporary_file(""));
  TRY(mount_point("/in", true));
  for (const PreparedMount& prepared : mounts_) {
    const std::string& path = prepared.mount.path;
    if (is_staged(prepared.mount) || is_within(path, "/in") || is_within(path, "/code"))
      TRY(mount_point(path, true));
  }
  Fd view = TRY(bind_mount(top.get(), {.writable = true}, false));
  Fd input =
      TRY(open_beneath(view.get(), staged_standard_input, O_WRONLY | O_CREAT | O_EXCL, 0644));
  return StagingAccess{std::move(view), std::move(input)};
}

Result<> JobRoot::attach_mounts() {
  for (const PreparedMount& prepared : mounts_) {
    TRY(within(cannot_mount(prepared.mount), attach(prepared)));
  }
  // These are on the runtime's own folders, which the host cannot change.
  for (const PreparedMount& prepared : mounts_) {
    const Mount& mount = prepared.mount;
    if (mount.kind == MountKind::hidden && !prepared.is_in_mask)
      TRY(within(cannot_mount(mount), hide(mount.path, mount.optional)));
  }
  return {};
}

Result<> JobRoot::attach(const PreparedMount& prepared) {
  const Mount& mount = prepared.mount;
  if (prepared.is_in_mask) return {};
  // It is about to be covered, so a mount beneath its source must not refuse the job.
  if (prepared.is_covered) {
    TRY(mount_point(mount.path, prepared.is_folder));
    return {};
  }
  if (mount.kind == MountKind::terminals) protections_.enforced.emplace_back("terminals");
  // An emulated kernel needs only a place for these.
  if (kernel_ == Kernel::emulated &&
      (mount.kind == MountKind::device || mount.kind == MountKind::proc ||
       mount.kind == MountKind::terminals)) {
    TRY(mount_point(mount.path, mount.kind != MountKind::device));
    return {};
  }
  switch (mount.kind) {
    case MountKind::image:
    case MountKind::host:
      return attach_tree(prepared);
    case MountKind::device:
      return place(TRY(bind_mount(prepared.source.get(), {.devices = true}, false)).get(),
                   mount.path, false, Grant::device);
    case MountKind::scratch:
    case MountKind::output:
      return attach_scratch(prepared);
    case MountKind::proc:
      return attach_proc(mount);
    case MountKind::terminals:
      return attach_terminals(mount);
    case MountKind::link:
      return add_link(mount);
    case MountKind::generated:
      return add_generated(mount);
    case MountKind::hidden:
    case MountKind::code:
    case MountKind::input:
    case MountKind::supplied:
    case MountKind::layer:
      return {};
  }
  return {};
}

Result<> JobRoot::attach_tree(const PreparedMount& prepared) {
  const Grant grant = prepared.mount.executable ? Grant::read_execute : Grant::read;
  const auto place_part = [&](int mount, const std::string& path, bool is_folder) {
    return place(mount, path, is_folder, grant);
  };
  return mount_tree(prepared, {place_part, empty_folder_.get(), protections_,
                               kernel_ == Kernel::emulated || landlock_.guards_sockets()});
}

Result<> JobRoot::attach_scratch(const PreparedMount& prepared) {
  const Mount& mount = prepared.mount;
  Fd folder = TRY(new_scratch(mount));
  TRY(place(folder.get(), mount.path, true,
            mount.executable ? Grant::write_execute : Grant::write));
  writable.emplace_back(prepared.index,
                        TRY(without_layers(std::move(folder), mount, {.writable = true})));
  return {};
}

Result<> JobRoot::attach_layer(const PreparedMount& prepared) {
  const Mount& mount = prepared.mount;
  if (!mount.writable) {
    const Fd& source = prepared.source ? prepared.source : empty_folder_;
    return place(TRY(bind_mount(source.get(), {.executable = mount.executable}, false)).get(),
                 mount.path, true, mount.executable ? Grant::read_execute : Grant::read);
  }
  Fd changes = TRY(new_scratch(mount));
  TRY(place(TRY(overlay_layer(prepared, changes.get(), empty_folder_.get())).get(), mount.path,
            true, mount.executable ? Grant::write_execute : Grant::write));
  writable.emplace_back(prepared.index, std::move(changes));
  return {};
}

// The supervisor must not take a layer's files for those of the folder that it lies in.
Result<Fd> JobRoot::without_layers(Fd folder, const Mount& mount, MountAccess access) const {
  const bool holds_layer = std::ranges::any_of(mounts_, [&](const PreparedMount& other) {
    return other.mount.kind == MountKind::layer && is_within(other.mount.path, mount.path);
  });
  if (!holds_layer) return folder;
  return bind_mount(folder.get(), access, false);
}

Result<> JobRoot::attach_proc(const Mount& mount) {
  // The job cannot trace init, so this hides it.
  auto mounted = new_mount("proc", {{"hidepid", "ptraceable"}}, {});
  if (!mounted) {
    return protections_.do_without(
        {"proc", "the kernel gives no new /proc while parts of the host's are masked",
         "in Docker, pass `--security-opt systempaths=unconfined`", "the job's /proc is empty"});
  }
  proc = std::move(*mounted);
  TRY(place(proc.get(), mount.path, true, Grant::read));
  for (const std::string_view path : revealing_proc_files) TRY(hide(std::string(path), true));
  for (const auto& [path, content] : generated_) {
    if (is_within(path, mount.path)) TRY(cover_with(path, content));
  }
  return {};
}

// Every mount of devpts is a new set of terminals. No other file can be made there.
Result<> JobRoot::attach_terminals(const Mount& mount) {
  const Fd terminals = TRY(new_mount(
      "devpts", {{"max", std::to_string(mount.files)}, {"mode", "620"}, {"ptmxmode", "666"}},
      {.writable = true, .devices = true}));
  return place(terminals.get(), mount.path, true, Grant::device);
}

Result<> JobRoot::add_link(const Mount& mount) {
  const Fd folder = TRY(mount_point(parent_path(mount.path), true));
  if (symlinkat(mount.source.c_str(), folder.get(), base_name(mount.path).c_str()) == 0) return {};
  return fail_errno("cannot make the link");
}

Result<> JobRoot::add_generated(const Mount& mount) {
  const auto given = generated_.find(mount.path);
  const std::string content =
      given != generated_.end() ? given->second : TRY(generated_content(mount.path));
  const Fd folder = TRY(mount_point(parent_path(mount.path), true));
  if (const auto file = write_new(folder.get(), base_name(mount.path), content)) {
    return landlock_.allow(file->get(), Grant::read, false);
  }
  // The policy mounts the host's /etc, so this goes over the host's own file.
  return cover_with(mount.path, content);
}

Result<> JobRoot::cover_with(const std::string& path, std::string_view content) {
  const Fd file = TRY(temporary_file(content));
  return place(TRY(bind_mount(file.get(), {}, false)).get(), path, false, Grant::read);
}

Result<> JobRoot::hide(const std::string& path, bool optional) {
  const auto target =
      open_resolving(top.get(), path, O_PATH, 0, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
  if (!target && optional && target.error().system_code == ENOENT) return {};
  if (!target) return Failure(target.error());
  struct stat status{};
  if (fstat(target->get(), &status) != 0) return fail_errno("cannot examine it");
  const Fd& empty = S_ISDIR(status.st_mode) ? empty_folder_ : empty_file_;
  return attach_mount(TRY(bind_mount(empty.get(), {}, false)).get(), target->get());
}

Result<> JobRoot::expose_staged(const PreparedMount& prepared) {
  const Mount& mount = prepared.mount;
  const Fd place_on_root = TRY(within(cannot_mount(mount), mount_point(mount.path, true)));
  const int folder = place_on_root.get();
  Fd for_supervisor = TRY(open_beneath(folder, ".", O_PATH | O_DIRECTORY));
  staged.emplace_back(prepared.index, TRY(without_layers(std::move(for_supervisor), mount, {})));
  // It starts empty, and the supervisor copies what it stages beneath.
  if (mount.writable) return within(cannot_mount(mount), attach_scratch(prepared));
  if (!mount.executable) return landlock_.allow(folder, Grant::read, true);
  // The root is about to lose its own right to execute.
  return place(TRY(bind_mount(folder, {.executable = true}, false)).get(), mount.path, true,
               Grant::read_execute);
}

Result<Fd> JobRoot::seal() {
  for (const PreparedMount& prepared : mounts_) {
    if (is_staged(prepared.mount)) TRY(expose_staged(prepared));
  }
  // Last, since one may lie in an input.
  for (const PreparedMount& prepared : mounts_) {
    if (prepared.mount.kind == MountKind::layer)
      TRY(within(cannot_mount(prepared.mount), attach_layer(prepared)));
  }
  temporary_names_.emplace_back(staged_standard_input);
  Fd input = TRY(open_beneath(top.get(), temporary_names_.back(), O_RDONLY));
  TRY(landlock_.allow(input.get(), Grant::read, false));  // for /dev/stdin
  for (const std::string& name : temporary_names_) {
    if (unlinkat(top.get(), name.c_str(), 0) != 0) return fail_errno("cannot remove {}", name);
  }
  TRY(restrict_mount(top.get(), {}, false));
  return input;
}

Result<> JobRoot::place(int mount, const std::string& path, bool is_folder, Grant grant) {
  TRY(attach_mount(mount, TRY(mount_point(path, is_folder)).get()));
  mount_paths.push_back(path);
  return landlock_.allow(mount, grant, is_folder);
}

// No link is followed: one inside a mounted tree could move a mount away from its reviewed place.
Result<Fd> JobRoot::mount_point(const std::string& path, bool is_folder) {
  if (is_folder) return make_folders_beneath(top.get(), relative(path), 0755);
  const Fd folder = TRY(mount_point(parent_path(path), true));
  auto existing = open_beneath(folder.get(), base_name(path), O_PATH);
  if (existing || existing.error().system_code != ENOENT) return existing;
  return write_new(folder.get(), base_name(path), "");
}

Result<Fd> JobRoot::temporary_file(std::string_view content) {
  temporary_names_.push_back(fmt::format(".temporary-{}", temporary_names_.size()));
  return write_new(top.get(), temporary_names_.back(), content);
}

}  // namespace policyc::sandbox
