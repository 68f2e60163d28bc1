#include <fcntl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <csignal>
#include <tuple>

#include "runtime/sandbox/microvm/bridge/bridge.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

namespace policyc {

// The input is all that a guest writes to its serial port.
void fuzz(std::string_view input) {
  using namespace sandbox;
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
  // A request may ask for a file of any size.
  static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
  constexpr rlimit largest_file{1U << 20, 1U << 20};
  setrlimit(RLIMIT_FSIZE, &largest_file);
  const Scratch scratch;
  put_file("tree/folder/file", "text");
  put_file("outside", "private");
  const std::string version = file_version(AT_FDCWD, "outside");

  auto [link, guest] = required(make_stream_sockets(), "there is a link");
  required(write_all(guest.get(), input), "an input fits in the socket");
  shutdown(guest.get(), SHUT_WR);
  std::map<std::uint32_t, Fd> lanes;
  for (std::uint32_t lane = 0; lane < first_connection_lane; ++lane)
    lanes[lane] = required(open_file("/dev/null", O_RDONLY), "there is an empty stream");
  auto [control, launcher] = required(make_packet_sockets(), "there is a channel");
  lanes[control_lane] = std::move(control);
  std::ignore = Bridge(std::move(link), open_folder("tree"), {}).serve(std::move(lanes));

  require(file_version(AT_FDCWD, "outside") == version, "nothing outside the tree is changed");
  require(required(list_folder("."), "the folder is there").size() == 2,
          "nothing is made outside it");
}

}  // namespace policyc
