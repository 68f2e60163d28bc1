// The bytes of FUSE, as <linux/fuse.h> lays them out.
#pragma once

#include <linux/fuse.h>
#include <sys/stat.h>

#include <cerrno>
#include <string>

#include "runtime/sandbox/guest/channel.h"
#include "runtime/sandbox/microvm/bridge/nodes.h"

namespace policyc::sandbox {

class FileRequest {
 public:
  // `arguments` follow the header.
  FileRequest(const fuse_in_header& header, std::string_view arguments)
      : operation(header.opcode), node(header.nodeid), rest_(arguments) {}

  template <typename T>
  Result<T> take() {
    const auto value = value_in<T>(rest_.substr(0, sizeof(T)));
    if (!value) return file_error(EINVAL);
    rest_.remove_prefix(sizeof(T));
    return *value;
  }
  Result<std::string> take_text();
  // One name in a folder, and never a path.
  Result<std::string> take_name();
  [[nodiscard]] std::string_view rest() const { return rest_; }

  std::uint32_t operation;
  NodeId node;

 private:
  std::string_view rest_;
};

template <typename T>
std::string reply_of(const T& value) {
  return std::string(bytes_of(value));
}

std::string whole_reply(const fuse_in_header& request, const Result<std::string>& reply);
std::string init_reply();
fuse_attr attributes_in(const struct stat& status, std::uint64_t inode);
// How long the guest may keep what it learns of `path`.
std::uint64_t seconds_to_keep(std::string_view path, bool is_folder_or_missing);

}  // namespace policyc::sandbox
