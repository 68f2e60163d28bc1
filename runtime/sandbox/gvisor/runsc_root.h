// The file system that runsc itself runs in. Of the host's files it holds only the job's tree,
// runsc with its helpers, and the launcher, so a job that takes over gVisor finds nothing new.
//
//   /runsc  /gvisor-bin  /config.json  /log  /state  /proc  /tmp  /dev/null
//   /guest   gVisor's root, which holds the launcher
//   /job     the job's tree, with the restrictions that `boundary = process` gives each mount
#pragma once

#include "runtime/base/file.h"
#include "runtime/format/bundle.h"
#include "runtime/sandbox/gvisor/installed_runsc.h"

namespace policyc::sandbox {

struct RunscSources {
  Fd runsc;
  Fd helpers;  // if it has any
  Fd launcher;
  Fd null_device;
};

Result<RunscSources> open_runsc_sources(const InstalledRunsc& runsc, const std::string& launcher);

// Moves the sealed tree into a new root, which is returned, stacked on "/". `mounts` are the paths
// in the tree that something is mounted on.
Result<Fd> make_runsc_root(const Bundle& bundle, const RunscSources& sources, int tree,
                           std::vector<std::string> mounts);

}  // namespace policyc::sandbox
