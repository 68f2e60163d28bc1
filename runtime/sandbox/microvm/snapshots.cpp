#include "runtime/sandbox/microvm/snapshots.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <tuple>

#include "runtime/base/packet.h"
#include "runtime/base/parts.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"

namespace policyc::sandbox {
namespace {

constexpr Duration boot_patience = seconds(180);
constexpr std::size_t kept_snapshots = 8;
constexpr Size guest_file_limit = mebibytes(64);

// In cpio's "newc" format, which is what the kernel unpacks.
void add_cpio_file(std::string& archive, std::string_view name, std::string_view content) {
  archive +=
      fmt::format("070701{0:08x}{1:08x}{0:08x}{0:08x}{2:08x}{0:08x}{3:08x}{0:032x}{4:08x}{0:08x}",
                  0, S_IFREG | 0755, 1, content.size(), name.size() + 1);
  archive.append(name).resize((archive.size() + 4) / 4 * 4);
  archive.append(content).resize((archive.size() + 3) / 4 * 4);
}

// The agent is this build's own, so a stored guest serves every later release.
Result<> write_initrd(const std::string& path, const StoredGuest& guest, const std::string& agent) {
  std::string archive;
  add_cpio_file(archive, "init", TRY(read_file(agent, guest_file_limit)));
  add_cpio_file(archive, guest_module_name,
                TRY(read_file(join_path(guest.root, guest_module_name), guest_file_limit)));
  add_cpio_file(archive, "TRAILER!!!", "");
  return replace_file(path, archive, 0600);
}

// A snapshot runs only on the QEMU that made it, and knows the rate of the processor's counter.
std::string snapshot_name(const Machine& machine, const StoredGuest& guest,
                          const std::string& agent) {
  return digest_of(
             joined_parts({guest.digest.hex(), file_version(AT_FDCWD, agent),
                           file_version(AT_FDCWD, qemu_program),
                           read_file("/proc/sys/kernel/random/boot_id", kibibytes(1)).value_or(""),
                           joined_parts(restore_command(machine))}))
      .hex();
}

Failure boot_failure(const std::string& folder) {
  std::string said;
  for (const char* name : {"/log", "/console"})
    said += read_file(folder + name, mebibytes(1)).value_or("");
  return fail("the guest did not boot: {}",
              said.empty() ? "it gave no reason" : printable(shortened(trim(said), 600)));
}

Result<> boot_and_save(const Machine& machine, const StoredGuest& guest, const std::string& agent,
                       const std::string& folder) {
  TRY(write_initrd(folder + "/initrd", guest, agent));
  auto [link, guests_link] = TRY(make_stream_sockets());
  auto [orders, qemus_orders] = TRY(make_stream_sockets());
  const Fd log = TRY(open_file(folder + "/log", O_WRONLY | O_CREAT, 0600));
  const Fd state = TRY(open_file(folder + "/state", O_WRONLY | O_CREAT, 0600));
  const ChildProcess qemu = TRY(start_process(
      {.command = boot_command(machine, TRY(real_path(join_path(guest.root, guest_kernel_name))),
                               "initrd", "console"),
       .environment = std::vector<std::string>{},
       .folder = folder,
       .input = guests_link.get(),
       .output = qemus_orders.get(),
       .errors = log.get(),
       .closes_other_descriptors = true,
       .group = ProcessGroup::new_session,
       .parent_death_signal = SIGKILL}));
  guests_link.reset();
  qemus_orders.reset();
  // The agent's first frame says that it waits.
  char first = 0;
  const bool has_booted =
      wait_readable(link.get(), boot_patience) && read(link.get(), &first, 1) == 1;
  const Result<> saved =
      has_booted ? save_guest(orders.get(), state.get(), boot_patience) : Result<>();
  std::ignore = send_signal(qemu.pidfd(), SIGKILL);
  TRY(qemu.wait());
  if (!has_booted) return boot_failure(folder);
  TRY(saved);
  return sync_path(folder + "/state");
}

// A snapshot's modification time is its last use.
Result<> drop_least_used(const std::string& folder) {
  std::vector<std::pair<time_t, std::string>> snapshots;
  for (const std::string& name : TRY(list_folder(folder))) {
    struct stat status{};
    if (lstat(join_path(folder, name).c_str(), &status) == 0)
      snapshots.emplace_back(status.st_mtim.tv_sec, join_path(folder, name));
  }
  std::ranges::sort(snapshots, std::greater());
  for (std::size_t index = kept_snapshots - 1; index < snapshots.size(); ++index)
    TRY(remove_tree(snapshots[index].second));
  return {};
}

}  // namespace

Result<std::string> snapshot_for(const Machine& machine, const StoredGuest& guest,
                                 const std::string& agent) {
  std::string path = join_path(guest.snapshots, snapshot_name(machine, guest, agent));
  const auto is_there = [&] { return utimensat(AT_FDCWD, path.c_str(), nullptr, 0) == 0; };
  if (is_there()) return path;
  TRY(make_folders(guest.snapshots, 0700));
  const Fd lock = TRY(open_file(guest.snapshots, O_RDONLY | O_DIRECTORY));
  if (TEMP_FAILURE_RETRY(flock(lock.get(), LOCK_EX)) != 0)
    return fail_errno("cannot lock {}", guest.snapshots);
  if (is_there()) return path;

  const std::string draft = guest.snapshots + "/draft";
  TRY(remove_tree(draft));
  TRY(drop_least_used(guest.snapshots));
  TRY(make_folders(draft, 0700));
  Result<> made = boot_and_save(machine, guest, agent, draft);
  if (made && std::rename((draft + "/state").c_str(), path.c_str()) != 0)
    made = fail_errno("cannot write {}", path);
  TRY(remove_tree(draft));
  TRY(made);
  return path;
}

}  // namespace policyc::sandbox
