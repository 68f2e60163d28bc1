#include <unistd.h>

#include <string>
#include <vector>

#include "runtime/sandbox/guest/launcher_terms.h"
#include "runtime/sandbox/launcher/inside_gvisor.h"
#include "runtime/sandbox/launcher/relay.h"

int main(int argc, char** argv) {
  using namespace policyc;
  using namespace policyc::sandbox;
  if (argc < 2) return 2;
  const bool is_inside = std::string_view(argv[1]) == inside_gvisor;
  // runsc passes on no descriptor but the standard three.
  const GuestChannel host{Fd(is_inside ? STDIN_FILENO : guest_channel_descriptor)};
  const auto result =
      is_inside ? launch_in_gvisor(host, {argv + 2, argv + argc}) : relay(host, argv[argc - 1]);
  if (result) return 0;
  host.send_failure(result.error());
  return 1;
}
