#include "runtime/sandbox/gvisor/runsc_root.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "runtime/base/json.h"
#include "runtime/base/path.h"
#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/linux/mount_calls.h"
#include "runtime/sandbox/linux/own_kernel_tree.h"

namespace policyc::sandbox {
namespace {

Result<Json::Array> launcher_command(const Bundle& bundle, int tree) {
  Json::Array command{Json("/launcher"), Json(inside_gvisor)};
  for (const std::string& word : TRY(own_kernel_mounts(bundle, tree))) command.emplace_back(word);
  return command;
}

Result<Json> oci_mounts(int tree, std::vector<std::string> paths) {
  Json::Array mounts;
  for (const auto& [path, writable, executable] : TRY(restricted_places(tree, std::move(paths)))) {
    const std::string full = normalise_path(job_tree + path);
    mounts.emplace_back(
        Json::Object{{"type", "bind"},
                     {"source", full},
                     {"destination", full},
                     {"options", Json::Array{"rbind", "nosuid", "nodev", writable ? "rw" : "ro",
                                             executable ? "exec" : "noexec"}}});
  }
  return Json(std::move(mounts));
}

// These are the launcher's rights, and mean something only inside gVisor. The job gets none.
Json oci_configuration(const Json::Array& command, Json mounts) {
  const Json::Array rights{"CAP_SYS_ADMIN", "CAP_SYS_CHROOT", "CAP_SYS_PTRACE",
                           "CAP_SETUID",    "CAP_SETFCAP",    "CAP_KILL"};
  const Json::Object process{
      {"args", command},
      {"cwd", "/"},
      {"env", Json::Array{Json("HOME=/")}},
      {"user", Json::Object{{"uid", 0}, {"gid", 0}}},
      {"noNewPrivileges", true},
      {"capabilities",
       Json::Object{{"bounding", rights}, {"permitted", rights}, {"effective", rights}}}};
  return Json::Object{{"ociVersion", "1.0.2"},
                      {"hostname", "job"},
                      {"root", Json::Object{{"path", "/guest"}}},
                      {"process", process},
                      {"mounts", std::move(mounts)}};
}

Result<Fd> new_file(int root, const char* path) {
  return open_beneath(root, path, O_WRONLY | O_CREAT | O_EXCL, 0644);
}

Result<> bind_file(const Fd& source, MountAccess access, int root, const char* path) {
  return attach_mount(TRY(bind_mount(source.get(), access, false)).get(),
                      TRY(new_file(root, path)).get());
}

}  // namespace

Result<RunscSources> open_runsc_sources(const InstalledRunsc& runsc, const std::string& launcher) {
  RunscSources sources;
  sources.runsc = TRY(open_file(runsc.path, O_PATH));
  if (!runsc.helpers.empty()) sources.helpers = TRY(open_file(runsc.helpers, O_PATH | O_DIRECTORY));
  sources.launcher = TRY(open_file(launcher, O_PATH));
  sources.null_device = TRY(open_file("/dev/null", O_PATH));
  return sources;
}

Result<Fd> make_runsc_root(const Bundle& bundle, const RunscSources& sources, int tree,
                           std::vector<std::string> mounts) {
  const Json::Array command = TRY(launcher_command(bundle, tree));
  const Json configuration = oci_configuration(command, TRY(oci_mounts(tree, std::move(mounts))));
  const auto proc = new_mount("proc", {}, {.writable = true});
  if (!proc) {
    return with_remedy(fail("runsc needs a new /proc, and the kernel gives none while parts of the "
                            "host's are masked"),
                       "in Docker, pass `--security-opt systempaths=unconfined`");
  }
  // This adds no restriction, and each mount keeps those that it has.
  const Fd copy =
      TRY(bind_mount(tree, {.writable = true, .executable = true, .devices = true}, true));
  // Left stacked on the host's root, it would be detached in place of that.
  if (umount2(descriptor_path(tree).c_str(), MNT_DETACH) != 0)
    return fail_errno("cannot move the job's root");

  Fd made = TRY(new_mount("tmpfs", {{"mode", "755"}, {"size", "16m"}, {"nr_inodes", "256"}},
                          {.writable = true}));
  const int root = made.get();
  const auto folder = [root](const char* path) { return make_folders_beneath(root, path, 0755); };
  TRY(attach_mount(root, TRY(open_file("/", O_PATH)).get()));
  for (const char* path :
       {"tmp", "dev", "guest/job", "guest/proc", "guest/sys", "guest/dev", "guest/tmp"})
    TRY(folder(path));
  TRY(attach_mount(copy.get(), TRY(folder("job")).get()));
  TRY(attach_mount(proc->get(), TRY(folder("proc")).get()));
  TRY(bind_file(sources.runsc, {.executable = true}, root, "runsc"));
  if (sources.helpers) {
    const Fd helpers = TRY(bind_mount(sources.helpers.get(), {.executable = true}, false));
    TRY(attach_mount(helpers.get(), TRY(folder(runsc_helper_folder)).get()));
  }
  TRY(bind_file(sources.launcher, {.executable = true}, root, "guest/launcher"));
  TRY(bind_file(sources.null_device, {.devices = true}, root, "dev/null"));
  TRY(write_all(TRY(new_file(root, "config.json")).get(), canonical_json(configuration)));
  return made;
}

}  // namespace policyc::sandbox
