// Answers a guest's FUSE requests from the job's tree.
//
// It judges nothing. It runs as the job's user with the job's tree as its root, so the host's
// kernel holds it to the job's mounts, and a guest that makes up its requests gains only what the
// job has. It opens nothing but regular files and folders, so no socket, pipe or device of the host
// is reached.
#pragma once

#include <sys/stat.h>

#include <map>
#include <optional>
#include <string>

#include "runtime/base/file.h"
#include "runtime/sandbox/microvm/bridge/nodes.h"

namespace policyc::sandbox {

class FileRequest;

class FileServer {
 public:
  explicit FileServer(Fd root) : root_(std::move(root)) {}

  // Empty for a request that has no reply.
  std::string answer(std::string_view bytes);

 private:
  using Reply = Result<std::string>;
  // A name in an open folder.
  struct Place {
    NodeName name;
    Fd folder;
    std::string path;
  };
  struct Handle {
    Fd file;
    NodeId node;
  };

  Reply carry_out(FileRequest& request);
  Reply look_up(FileRequest& request);
  Reply forget(FileRequest& request);
  Reply attributes_of(NodeId node);
  Reply set_attributes(FileRequest& request);
  Reply make_entry(FileRequest& request);
  Reply create(FileRequest& request);
  Reply link(FileRequest& request);
  Reply remove(FileRequest& request);
  Reply rename(FileRequest& request);
  Reply open(FileRequest& request);
  Reply read(FileRequest& request);
  Reply write(FileRequest& request);
  Reply allocate(FileRequest& request);
  Reply read_folder(FileRequest& request);
  Reply describe_file_system(NodeId node);

  [[nodiscard]] Result<Place> place_in(NodeId folder, std::string name) const;
  [[nodiscard]] Result<Place> place_of(NodeId node) const;
  [[nodiscard]] Result<Fd> open_node(NodeId node, int flags) const;
  [[nodiscard]] Result<int> file_of(std::uint64_t handle) const;
  [[nodiscard]] Result<> check_may_open(NodeId node, const Fd& on_its_mount) const;
  // One that serves for `flags`, or with O_PATH any. Negative if there is none.
  [[nodiscard]] int open_file_of(NodeId node, int flags) const;
  // Of a node that has lost its name, or else negative.
  [[nodiscard]] int nameless_file(NodeId node) const;
  Reply entry_at(const Place& place, std::optional<NodeId> linked = std::nullopt);
  std::string keep_open(Fd file, NodeId node, bool is_folder);
  std::uint64_t inode_number(dev_t device, ino_t inode);

  Fd root_;
  Nodes nodes_;
  std::map<std::uint64_t, Handle> handles_;
  std::uint64_t last_handle_ = 0;
  std::map<dev_t, std::uint64_t> devices_;
};

}  // namespace policyc::sandbox
