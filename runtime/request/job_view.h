// The file system as a job will see it, worked out from outside before the job exists.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/request.h"

namespace policyc {

// Where the host keeps what a request names by digest.
struct StoredRoots {
  std::string image{};  // empty for the host's files
  std::map<std::string, std::string> layers{};
};

struct ViewedFile {
  std::string path;  // in the job, with every link resolved
  const Mount* mount = nullptr;
  bool has_execute_bit = false;
  std::string host_path{};         // for a file of the image or the host
  std::optional<Digest> digest{};  // for a file of the code or an input
};

// The host's name for a path in the tree at `image_root`, whose links are followed as if it were
// the root. An empty `image_root` is the host itself.
Result<std::string> real_path_in(const std::string& image_root, const std::string& path);

// The regular file that an absolute path leads to. The error says where the path breaks off. Only
// the request's code and inputs are used.
Result<ViewedFile> view_file(const std::string& path, const MountTable& mounts,
                             const Request& request, const StoredRoots& roots);

}  // namespace policyc
