#include "runtime/sandbox/microvm/bridge/fuse_messages.h"

#include "runtime/sandbox/microvm/link/tunnel.h"

namespace policyc::sandbox {

Result<std::string> FileRequest::take_text() {
  const std::size_t end = rest_.find('\0');
  if (end == std::string_view::npos) return file_error(EINVAL);
  std::string text(rest_.substr(0, end));
  rest_.remove_prefix(end + 1);
  return text;
}

Result<std::string> FileRequest::take_name() {
  std::string name = TRY(take_text());
  if (name.empty() || name == "." || name == ".." || name.contains('/')) return file_error(EINVAL);
  return name;
}

std::string whole_reply(const fuse_in_header& request, const Result<std::string>& reply) {
  const std::string_view body = reply ? *reply : std::string_view();
  const int code = reply ? 0 : reply.error().system_code;
  std::string bytes = reply_of(
      fuse_out_header{.len = static_cast<std::uint32_t>(sizeof(fuse_out_header) + body.size()),
                      .error = reply || code != 0 ? -code : -EIO,
                      .unique = request.unique});
  return bytes.append(body);
}

// Nothing is cached for writing, so the host sees each write when the job makes it.
std::string init_reply() {
  constexpr std::uint32_t minor_version = 31;
  return reply_of(fuse_init_out{.major = FUSE_KERNEL_VERSION,
                                .minor = minor_version,
                                .max_readahead = file_transfer_limit,
                                .flags = FUSE_ASYNC_READ | FUSE_ATOMIC_O_TRUNC | FUSE_BIG_WRITES |
                                         FUSE_AUTO_INVAL_DATA | FUSE_PARALLEL_DIROPS |
                                         FUSE_CACHE_SYMLINKS,
                                .max_write = file_transfer_limit,
                                .time_gran = 1});
}

fuse_attr attributes_in(const struct stat& status, std::uint64_t inode) {
  return {.ino = inode,
          .size = static_cast<std::uint64_t>(status.st_size),
          .blocks = static_cast<std::uint64_t>(status.st_blocks),
          .atime = static_cast<std::uint64_t>(status.st_atim.tv_sec),
          .mtime = static_cast<std::uint64_t>(status.st_mtim.tv_sec),
          .ctime = static_cast<std::uint64_t>(status.st_ctim.tv_sec),
          .atimensec = static_cast<std::uint32_t>(status.st_atim.tv_nsec),
          .mtimensec = static_cast<std::uint32_t>(status.st_mtim.tv_nsec),
          .ctimensec = static_cast<std::uint32_t>(status.st_ctim.tv_nsec),
          .mode = status.st_mode,
          .nlink = static_cast<std::uint32_t>(status.st_nlink),
          .uid = status.st_uid,
          .gid = status.st_gid,
          // Programs size their buffers by it, and each write is a trip to the host.
          .blksize = file_transfer_limit};
}

// A prepared guest runs before the job's files are staged, so it must not remember their absence.
std::uint64_t seconds_to_keep(std::string_view path, bool is_folder_or_missing) {
  const std::string_view top = path.substr(0, path.find('/'));
  return is_folder_or_missing && (top == "in" || top == "code" || top == "run") ? 0 : 60;
}

}  // namespace policyc::sandbox
