#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "runtime/sandbox/microvm/bridge/bridge.h"

namespace policyc::sandbox {
namespace {

Result<> bridge_guest() {
  prctl(PR_SET_DUMPABLE, 0);
  umask(0);  // the guest applies the job's
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  GuestSetup setup = TRY(decode_setup(TRY(read_all(bridge_setup_descriptor, setup_size_limit))));
  // The launcher's task starts with its descriptors, which stay on this side.
  std::map<std::uint32_t, Fd> lanes;
  lanes[control_lane] = Fd(bridge_launcher_descriptor);
  while (lanes.size() < first_connection_lane) {
    Message<int> message = TRY(receive_message(bridge_launcher_descriptor));
    lanes[static_cast<std::uint32_t>(message.value)] = std::move(message.descriptor);
  }
  Fd root = TRY(open_file("/", O_PATH | O_DIRECTORY));
  return Bridge(Fd(bridge_link_descriptor), std::move(root), std::move(setup))
      .serve(std::move(lanes));
}

}  // namespace
}  // namespace policyc::sandbox

int main() {
  const auto served = policyc::sandbox::bridge_guest();
  if (!served) std::ignore = policyc::write_all(STDERR_FILENO, served.error().message);
  return served ? 0 : 1;
}
