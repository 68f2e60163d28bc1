#include "runtime/sandbox/microvm/bridge/file_server.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstring>

#include "runtime/sandbox/microvm/bridge/fuse_messages.h"
#include "runtime/sandbox/microvm/link/guest_setup.h"
#include "runtime/sandbox/microvm/link/tunnel.h"

namespace policyc::sandbox {
namespace {

constexpr mode_t permission_bits = 07777;

// Of a call that gives a negative number and errno.
template <typename T>
Result<T> checked_call(T outcome) {
  if (outcome < 0) return file_error(errno);
  return outcome;
}

Result<std::string> empty_reply(int outcome) {
  TRY(checked_call(outcome));
  return "";
}

// With an empty `name`, of the descriptor itself.
Result<struct stat> status_at(int folder, const std::string& name) {
  struct stat status{};
  TRY(checked_call(fstatat(folder, name.c_str(), &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)));
  return status;
}

// The guest's kernel works out the offset for O_APPEND itself.
int flags_to_open(std::uint32_t asked) {
  return (static_cast<int>(asked) & (O_ACCMODE | O_TRUNC)) | O_NONBLOCK | O_NOCTTY;
}

timespec time_to_set(const fuse_setattr_in& change, bool is_modification) {
  if ((change.valid & (is_modification ? FATTR_MTIME_NOW : FATTR_ATIME_NOW)) != 0)
    return {.tv_nsec = UTIME_NOW};
  if ((change.valid & (is_modification ? FATTR_MTIME : FATTR_ATIME)) == 0)
    return {.tv_nsec = UTIME_OMIT};
  return {static_cast<time_t>(is_modification ? change.mtime : change.atime),
          is_modification ? change.mtimensec : change.atimensec};
}

}  // namespace

std::string FileServer::answer(std::string_view bytes) {
  const auto header = value_in<fuse_in_header>(bytes.substr(0, sizeof(fuse_in_header)));
  if (!header) return "";
  FileRequest request(*header, bytes.substr(sizeof(fuse_in_header)));
  const Reply reply = carry_out(request);
  if (request.operation == FUSE_FORGET || request.operation == FUSE_BATCH_FORGET) return "";
  return whole_reply(*header, reply);
}

FileServer::Reply FileServer::carry_out(FileRequest& request) {
  switch (request.operation) {
    case FUSE_INIT:
      return init_reply();
    case FUSE_LOOKUP:
      return look_up(request);
    case FUSE_FORGET:
    case FUSE_BATCH_FORGET:
      return forget(request);
    case FUSE_GETATTR:
      return attributes_of(request.node);
    case FUSE_SETATTR:
      return set_attributes(request);
    case FUSE_READLINK: {
      const Place place = TRY(place_of(request.node));
      return read_link(place.folder.get(), place.name.name);
    }
    case FUSE_ACCESS: {
      const auto rights = static_cast<int>(TRY(request.take<fuse_access_in>()).mask);
      const Place place = TRY(place_of(request.node));
      return empty_reply(faccessat(place.folder.get(), place.name.name.c_str(), rights, 0));
    }
    case FUSE_SYMLINK:
    case FUSE_MKNOD:
    case FUSE_MKDIR:
      return make_entry(request);
    case FUSE_CREATE:
      return create(request);
    case FUSE_LINK:
      return link(request);
    case FUSE_UNLINK:
    case FUSE_RMDIR:
      return remove(request);
    case FUSE_RENAME:
    case FUSE_RENAME2:
      return rename(request);
    case FUSE_OPEN:
    case FUSE_OPENDIR:
      return open(request);
    case FUSE_READ:
      return read(request);
    case FUSE_WRITE:
      return write(request);
    case FUSE_FALLOCATE:
      return allocate(request);
    case FUSE_READDIR:
      return read_folder(request);
    case FUSE_RELEASE:
    case FUSE_RELEASEDIR:
      handles_.erase(TRY(request.take<fuse_release_in>()).fh);
      return "";
    case FUSE_STATFS:
      return describe_file_system(request.node);
    default:
      // The guest's kernel then asks no more, and keeps locks by itself.
      return file_error(ENOSYS);
  }
}

Result<FileServer::Place> FileServer::place_in(NodeId folder, std::string name) const {
  const std::string path = TRY(nodes_.path_of(folder));
  Fd opened = TRY(open_beneath(root_.get(), path, O_PATH | O_DIRECTORY));
  std::string whole = path == "." ? name : path + "/" + name;
  return Place{{folder, std::move(name)}, std::move(opened), std::move(whole)};
}

Result<FileServer::Place> FileServer::place_of(NodeId node) const {
  std::string path = TRY(nodes_.path_of(node));
  const std::size_t slash = path.rfind('/');
  Fd folder = TRY(open_beneath(
      root_.get(), slash == std::string::npos ? "." : path.substr(0, slash), O_PATH | O_DIRECTORY));
  return Place{{0, path.substr(slash + 1)}, std::move(folder), path};
}

int FileServer::open_file_of(NodeId node, int flags) const {
  const auto serves = [&](const auto& handle) {
    if (handle.second.node != node) return false;
    const int access = fcntl(handle.second.file.get(), F_GETFL) & O_ACCMODE;
    return flags == O_PATH || access == O_RDWR || access == (flags & O_ACCMODE);
  };
  const auto found = std::ranges::find_if(handles_, serves);
  return found == handles_.end() ? -1 : found->second.file.get();
}

int FileServer::nameless_file(NodeId node) const {
  return nodes_.path_of(node) ? -1 : open_file_of(node, O_PATH);
}

Result<Fd> FileServer::open_node(NodeId node, int flags) const {
  if (nameless_file(node) >= 0) {
    const int file = open_file_of(node, flags);
    if (file < 0) return file_error(EACCES);
    if ((flags & O_TRUNC) != 0) TRY(checked_call(ftruncate(file, 0)));
    return Fd(TRY(checked_call(fcntl(file, F_DUPFD_CLOEXEC, 0))));
  }
  const Place place = TRY(place_of(node));
  const Fd found = TRY(open_beneath(place.folder.get(), place.name.name, O_PATH | O_NOFOLLOW));
  const struct stat status = TRY(status_at(found.get(), ""));
  if (!S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode)) return file_error(ENXIO);
  // A file with no name is one that the runtime has laid over another.
  if (S_ISREG(status.st_mode) && status.st_nlink > 0) TRY(check_may_open(node, found));
  return open_beneath(place.folder.get(), place.name.name, flags);
}

Result<> FileServer::check_may_open(NodeId node, const Fd& on_its_mount) const {
  if (nodes_.is_readable(node)) return {};
  struct statfs state{};
  TRY(checked_call(fstatfs(on_its_mount.get(), &state)));
  if ((state.f_flags & ST_NOEXEC) != 0) return file_error(EACCES);
  return {};
}

Result<int> FileServer::file_of(std::uint64_t handle) const {
  const auto found = handles_.find(handle);
  if (found == handles_.end()) return file_error(EBADF);
  return found->second.file.get();
}

// The guest sees one file system, in which files of different ones must not seem to be the same.
std::uint64_t FileServer::inode_number(dev_t device, ino_t inode) {
  return inode ^ (devices_.try_emplace(device, devices_.size()).first->second << 48);
}

FileServer::Reply FileServer::entry_at(const Place& place, std::optional<NodeId> linked) {
  const struct stat status = TRY(status_at(place.folder.get(), place.name.name));
  if (linked) nodes_.add_name(*linked, place.name);
  return reply_of(fuse_entry_out{
      .nodeid = linked ? *linked : nodes_.remember(place.name, status.st_mode & S_IFMT),
      .entry_valid = seconds_to_keep(place.path, false),
      .attr_valid = seconds_to_keep(place.path, S_ISDIR(status.st_mode)),
      .attr = attributes_in(status, inode_number(status.st_dev, status.st_ino))});
}

FileServer::Reply FileServer::look_up(FileRequest& request) {
  const NodeName name{request.node, TRY(request.take_name())};
  if (name.folder == Nodes::root && name.name == readable_tree_name) {
    return reply_of(fuse_entry_out{.nodeid = Nodes::readable_root,
                                   .entry_valid = seconds_to_keep("", false),
                                   .attr = {.mode = S_IFDIR, .nlink = 1}});
  }
  const auto place = place_in(name.folder, name.name);
  Reply entry = place ? entry_at(*place) : Failure(place.error());
  if (entry) return entry;
  if (entry.error().system_code == ENOENT) {
    nodes_.remove_name(name);
    return reply_of(fuse_entry_out{.entry_valid = place ? seconds_to_keep(place->path, true) : 0});
  }
  // After an error the guest's kernel would drop the mounts on that name. A
  // job can cause one with `chmod`. Whatever it then asks of the file fails instead.
  const auto known = nodes_.find(name);
  if (!known) return entry;
  const mode_t type = nodes_.type_of(*known);
  return reply_of(
      fuse_entry_out{.nodeid = nodes_.remember(name, type), .attr = {.mode = type, .nlink = 1}});
}

FileServer::Reply FileServer::forget(FileRequest& request) {
  if (request.operation == FUSE_FORGET) {
    nodes_.forget(request.node, TRY(request.take<fuse_forget_in>()).nlookup);
    return "";
  }
  TRY(request.take<fuse_batch_forget_in>());
  while (const auto one = request.take<fuse_forget_one>()) nodes_.forget(one->nodeid, one->nlookup);
  return "";
}

FileServer::Reply FileServer::attributes_of(NodeId node) {
  const Result<Place> place = place_of(node);
  auto found = place ? status_at(place->folder.get(), place->name.name) : Failure(place.error());
  // An open file outlasts its name, and the right to search its folder.
  if (const int file = found ? -1 : open_file_of(node, O_PATH); file >= 0)
    found = status_at(file, "");
  const struct stat status = TRY(found);
  return reply_of(fuse_attr_out{
      .attr_valid = seconds_to_keep(place ? place->path : "", S_ISDIR(status.st_mode)),
      .attr = attributes_in(status, inode_number(status.st_dev, status.st_ino))});
}

FileServer::Reply FileServer::set_attributes(FileRequest& request) {
  const auto change = TRY(request.take<fuse_setattr_in>());
  const auto has = [&](std::uint32_t parts) { return (change.valid & parts) != 0; };
  const int file = has(FATTR_FH) ? TRY(file_of(change.fh)) : nameless_file(request.node);
  const Place place = file < 0 ? TRY(place_of(request.node)) : Place{};
  const int folder = file < 0 ? place.folder.get() : file;
  const char* name = place.name.name.c_str();
  if (has(FATTR_UID | FATTR_GID)) {
    TRY(checked_call(fchownat(folder, name, has(FATTR_UID) ? change.uid : ~0U,
                              has(FATTR_GID) ? change.gid : ~0U,
                              AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH)));
  }
  if (has(FATTR_MODE)) {
    // The call would follow a link.
    if (S_ISLNK(TRY(status_at(folder, name)).st_mode)) return file_error(EOPNOTSUPP);
    const mode_t mode = change.mode & permission_bits;
    TRY(checked_call(file < 0 ? fchmodat(folder, name, mode, 0) : fchmod(file, mode)));
  }
  if (has(FATTR_SIZE)) {
    const Fd opened = file < 0 ? TRY(open_node(request.node, flags_to_open(O_WRONLY))) : Fd();
    TRY(checked_call(ftruncate(file < 0 ? opened.get() : file, static_cast<off_t>(change.size))));
  }
  if (has(FATTR_ATIME | FATTR_MTIME)) {
    const std::array times{time_to_set(change, false), time_to_set(change, true)};
    TRY(checked_call(file < 0 ? utimensat(folder, name, times.data(), AT_SYMLINK_NOFOLLOW)
                              : futimens(file, times.data())));
  }
  return attributes_of(request.node);
}

FileServer::Reply FileServer::make_entry(FileRequest& request) {
  mode_t mode = S_IFLNK;
  if (request.operation == FUSE_MKNOD) mode = TRY(request.take<fuse_mknod_in>()).mode;
  if (request.operation == FUSE_MKDIR)
    mode = S_IFDIR | (TRY(request.take<fuse_mkdir_in>()).mode & permission_bits);
  const Place place = TRY(place_in(request.node, TRY(request.take_name())));
  const int folder = place.folder.get();
  const char* name = place.name.name.c_str();
  if (S_ISCHR(mode) || S_ISBLK(mode)) return file_error(EPERM);
  if (S_ISLNK(mode)) {
    TRY(checked_call(symlinkat(TRY(request.take_text()).c_str(), folder, name)));
  } else {
    TRY(checked_call(S_ISDIR(mode) ? mkdirat(folder, name, mode) : mknodat(folder, name, mode, 0)));
  }
  nodes_.remove_name(place.name);
  return entry_at(place);
}

std::string FileServer::keep_open(Fd file, NodeId node, bool is_folder) {
  handles_.emplace(++last_handle_, Handle{std::move(file), node});
  return reply_of(
      fuse_open_out{.fh = last_handle_, .open_flags = is_folder ? 0U : FOPEN_KEEP_CACHE});
}

FileServer::Reply FileServer::create(FileRequest& request) {
  const auto asked = TRY(request.take<fuse_create_in>());
  const Place place = TRY(place_in(request.node, TRY(request.take_name())));
  TRY(check_may_open(request.node, place.folder));
  // The guest has looked, and found no such file.
  Fd file = TRY(open_beneath(place.folder.get(), place.name.name,
                             flags_to_open(asked.flags) | O_CREAT | O_EXCL,
                             asked.mode & permission_bits));
  nodes_.remove_name(place.name);
  const std::string entry = TRY(entry_at(place));
  return entry + keep_open(std::move(file), nodes_.find(place.name).value_or(0), false);
}

FileServer::Reply FileServer::link(FileRequest& request) {
  const NodeId node = TRY(request.take<fuse_link_in>()).oldnodeid;
  const Place from = TRY(place_of(node));
  const Place to = TRY(place_in(request.node, TRY(request.take_name())));
  TRY(checked_call(
      linkat(from.folder.get(), from.name.name.c_str(), to.folder.get(), to.name.name.c_str(), 0)));
  return entry_at(to, node);
}

FileServer::Reply FileServer::remove(FileRequest& request) {
  const Place place = TRY(place_in(request.node, TRY(request.take_name())));
  TRY(checked_call(unlinkat(place.folder.get(), place.name.name.c_str(),
                            request.operation == FUSE_RMDIR ? AT_REMOVEDIR : 0)));
  nodes_.remove_name(place.name);
  return "";
}

FileServer::Reply FileServer::rename(FileRequest& request) {
  const fuse_rename2_in asked = request.operation == FUSE_RENAME2
                                    ? TRY(request.take<fuse_rename2_in>())
                                    : fuse_rename2_in{TRY(request.take<fuse_rename_in>()).newdir};
  if ((asked.flags & RENAME_WHITEOUT) != 0) return file_error(EINVAL);
  const Place from = TRY(place_in(request.node, TRY(request.take_name())));
  const Place to = TRY(place_in(asked.newdir, TRY(request.take_name())));
  TRY(checked_call(renameat2(from.folder.get(), from.name.name.c_str(), to.folder.get(),
                             to.name.name.c_str(), asked.flags)));
  nodes_.rename(from.name, to.name, (asked.flags & RENAME_EXCHANGE) != 0);
  return "";
}

FileServer::Reply FileServer::open(FileRequest& request) {
  const bool is_folder = request.operation == FUSE_OPENDIR;
  const std::uint32_t asked = TRY(request.take<fuse_open_in>()).flags;
  const int flags = flags_to_open(asked);
  // The guest's kernel asks only that somebody may execute it.
  constexpr std::uint32_t for_execve = 0x20;
  if (const auto place = (asked & for_execve) != 0 ? place_of(request.node) : file_error(0))
    TRY(checked_call(faccessat(place->folder.get(), place->name.name.c_str(), X_OK, 0)));
  return keep_open(TRY(open_node(request.node, is_folder ? O_RDONLY | O_DIRECTORY : flags)),
                   request.node, is_folder);
}

FileServer::Reply FileServer::read(FileRequest& request) {
  const auto asked = TRY(request.take<fuse_read_in>());
  if (asked.size > file_transfer_limit) return file_error(EINVAL);
  std::string bytes(asked.size, '\0');
  bytes.resize(static_cast<std::size_t>(TRY(checked_call(pread(
      TRY(file_of(asked.fh)), bytes.data(), bytes.size(), static_cast<off_t>(asked.offset))))));
  return bytes;
}

FileServer::Reply FileServer::write(FileRequest& request) {
  const auto asked = TRY(request.take<fuse_write_in>());
  const std::string_view bytes = request.rest().substr(0, asked.size);
  const ssize_t written = TRY(checked_call(pwrite(TRY(file_of(asked.fh)), bytes.data(),
                                                  bytes.size(), static_cast<off_t>(asked.offset))));
  return reply_of(fuse_write_out{static_cast<std::uint32_t>(written)});
}

FileServer::Reply FileServer::allocate(FileRequest& request) {
  const auto asked = TRY(request.take<fuse_fallocate_in>());
  return empty_reply(fallocate(TRY(file_of(asked.fh)), static_cast<int>(asked.mode),
                               static_cast<off_t>(asked.offset), static_cast<off_t>(asked.length)));
}

FileServer::Reply FileServer::read_folder(FileRequest& request) {
  const auto asked = TRY(request.take<fuse_read_in>());
  const int folder = TRY(file_of(asked.fh));
  const dev_t device = TRY(status_at(folder, "")).st_dev;
  TRY(checked_call(lseek(folder, static_cast<off_t>(asked.offset), SEEK_SET)));
  alignas(dirent64) std::array<char, 8192> listed{};
  const ssize_t length = TRY(checked_call(getdents64(folder, listed.data(), listed.size())));
  std::string reply;
  for (const char* next = listed.data(); next < listed.data() + length;) {
    const auto* entry = reinterpret_cast<const dirent64*>(next);
    const std::string_view name = next + offsetof(dirent64, d_name);
    next += entry->d_reclen;
    const std::size_t end = reply.size() + FUSE_DIRENT_ALIGN(FUSE_NAME_OFFSET + name.size());
    if (end > asked.size) break;
    reply += bytes_of(inode_number(device, entry->d_ino));
    reply += bytes_of(entry->d_off);
    reply += bytes_of(
        std::array<std::uint32_t, 2>{static_cast<std::uint32_t>(name.size()), entry->d_type});
    reply.append(name).resize(end);
  }
  return reply;
}

FileServer::Reply FileServer::describe_file_system(NodeId node) {
  const int nameless = nameless_file(node);
  const Fd place =
      nameless < 0 ? TRY(open_beneath(root_.get(), TRY(nodes_.path_of(node)), O_PATH)) : Fd();
  struct statfs state{};
  TRY(checked_call(fstatfs(nameless < 0 ? place.get() : nameless, &state)));
  const auto block = static_cast<std::uint32_t>(state.f_bsize);
  return reply_of(fuse_statfs_out{{state.f_blocks, state.f_bfree, state.f_bavail, state.f_files,
                                   state.f_ffree, block, NAME_MAX, block}});
}

}  // namespace policyc::sandbox
