// Process 1 of a guest. All that it does before it hears from the host is in the guest's snapshot.
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "runtime/base/process.h"
#include "runtime/sandbox/guest/privileges.h"
#include "runtime/sandbox/linux/loopback.h"
#include "runtime/sandbox/microvm/agent/agent.h"
#include "runtime/sandbox/microvm/agent/guest_launch.h"

namespace policyc::sandbox {
namespace {

constexpr const char* port_device = "/dev/vport0p1";

Result<> mount_new(const char* type, const char* place, const std::string& options = "") {
  TRY(make_folders(place, 0755));
  if (mount(type, place, type, MS_NOSUID, options.c_str()) == 0) return {};
  return fail_errno("cannot mount {}", place);
}

Result<Fd> open_port() {
  const Fd module = TRY(open_file(guest_module_name, O_RDONLY));
  if (syscall(SYS_finit_module, module.get(), "", 0) != 0)
    return fail_errno("cannot load {}", guest_module_name);
  // The device appears before its other end is connected.
  Fd port;
  const auto is_connected = [&] {
    if (!port) port = open_file(port_device, O_RDWR).value_or(Fd());
    pollfd watched{port.get(), POLLOUT, 0};
    return poll(&watched, 1, 0) == 1 && watched.revents == POLLOUT;
  };
  if (!wait_until(seconds(60), is_connected)) return fail("there is no {}", port_device);
  return port;
}

Result<> boot() {
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  constexpr rlimit many_files{1U << 20, 1U << 20};
  constexpr rlimit no_cores{0, 0};
  if (setrlimit(RLIMIT_NOFILE, &many_files) != 0 || setrlimit(RLIMIT_CORE, &no_cores) != 0 ||
      sethostname("job", 3) != 0 || setdomainname("", 0) != 0)
    return fail_errno("cannot set the guest up");
  TRY(mount_new("devtmpfs", "/dev"));
  TRY(mount_new("cgroup2", "/cgroup", "favordynmods"));
  TRY(mount_new("proc", "/proc"));
  TRY(make_folders(job_tree, 0755));
  TRY(open_file("/empty", O_WRONLY | O_CREAT, 0644));
  TRY(bring_up_loopback());
  Fd fuse = TRY(open_file("/dev/fuse", O_RDWR | O_NONBLOCK));
  TRY(mount_new("fuse", served_tree,
                fmt::format("fd={0},rootmode=40000,user_id={1},group_id={1},allow_other",
                            fuse.get(), job_id_inside)));
  JobCgroup cgroup = TRY(JobCgroup::create());
  return Agent(TRY(open_port()), std::move(fuse), std::move(cgroup)).run();
}

}  // namespace
}  // namespace policyc::sandbox

int main() {
  // Anywhere else it would mount over the system's folders.
  if (getpid() != 1) return 2;
  std::ignore = policyc::write_all(STDERR_FILENO, policyc::sandbox::boot().error().message + "\n");
  return 1;
}
