// Builds a job's file system from its mount table, inside the job's mount namespace.
//
// The root is one tmpfs. /code and /in are plain folders on it, which the supervisor fills
// through a writable view of its own. So the root can become read-only, and process 1 can start,
// before anybody knows the job's files.
#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "runtime/sandbox/boundary.h"
#include "runtime/sandbox/linux/landlock.h"
#include "runtime/sandbox/linux/mount_calls.h"
#include "runtime/sandbox/linux/prepared_mount.h"
#include "runtime/sandbox/protections.h"

namespace policyc::sandbox {

// Which kernel serves the job. An emulated one brings its own /proc and devices, and keeps the job
// from the host's sockets.
enum class Kernel : std::uint8_t { host, emulated };

class JobRoot {
 public:
  JobRoot(std::vector<PreparedMount> mounts, std::map<std::string, std::string> generated,
          const Landlock& landlock, Protections& protections, Kernel kernel)
      : mounts_(std::move(mounts)),
        generated_(std::move(generated)),
        landlock_(landlock),
        protections_(protections),
        kernel_(kernel) {}

  // For the supervisor alone.
  struct StagingAccess {
    Fd root;  // a mount that is attached nowhere, and stays writable
    Fd standard_input;
  };

  // Makes the root with its staging folders.
  Result<StagingAccess> create();
  Result<> attach_mounts();
  // Returns the job's standard input.
  Result<Fd> seal();

  // By index in the bundle's table.
  std::vector<std::pair<std::size_t, Fd>> writable;
  std::vector<std::pair<std::size_t, Fd>> staged;  // as the job may read them
  Fd top;
  std::vector<std::string> mount_paths;
  Fd proc;

 private:
  Result<> attach(const PreparedMount& prepared);
  Result<> attach_tree(const PreparedMount& prepared);
  Result<> attach_scratch(const PreparedMount& prepared);
  Result<> attach_layer(const PreparedMount& prepared);
  [[nodiscard]] Result<Fd> without_layers(Fd folder, const Mount& mount, MountAccess access) const;
  Result<> attach_proc(const Mount& mount);
  Result<> attach_terminals(const Mount& mount);
  Result<> add_link(const Mount& mount);
  Result<> add_generated(const Mount& mount);
  Result<> cover_with(const std::string& path, std::string_view content);
  Result<> hide(const std::string& path, bool optional);
  Result<> expose_staged(const PreparedMount& prepared);
  Result<> place(int mount, const std::string& path, bool is_folder, Grant grant);
  Result<Fd> mount_point(const std::string& path, bool is_folder);
  Result<Fd> temporary_file(std::string_view content);

  std::vector<PreparedMount> mounts_;
  std::map<std::string, std::string> generated_;
  const Landlock& landlock_;
  Protections& protections_;
  Kernel kernel_;
  Fd empty_folder_;
  Fd empty_file_;
  std::vector<std::string> temporary_names_;
};

}  // namespace policyc::sandbox
