// The host's end of a guest's serial port, and the only program that reads what a guest says.
//
// It holds what the job itself would: its tree, its streams and its loopback. So it adds no
// authority, and whatever bounds the job on the host bounds it too.
#pragma once

#include <map>

#include "runtime/sandbox/microvm/bridge/file_server.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"
#include "runtime/sandbox/microvm/link/tunnel.h"

namespace policyc::sandbox {

class Bridge {
 public:
  Bridge(Fd link, Fd root, GuestSetup setup);
  Bridge(const Bridge&) = delete;
  Bridge& operator=(const Bridge&) = delete;
  ~Bridge() = default;

  // `lanes` has a descriptor for each lane before the connections'. Returns when the guest has
  // said its last word to the launcher.
  Result<> serve(std::map<std::uint32_t, Fd> lanes);

 private:
  Result<> take(TunnelFrame kind, std::uint32_t number, std::string_view bytes);
  Result<> connect(std::uint32_t lane, std::string_view index);

  GuestSetup setup_;
  FileServer files_;
  Tunnel tunnel_;
  Fd standard_input_;
};

}  // namespace policyc::sandbox
