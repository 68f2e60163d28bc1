#include "runtime/stepper/work.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <tuple>

#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/stepper/tree_work.h"

namespace policyc::stepper {
namespace {

using Arguments = std::vector<std::string>;

constexpr Size edited_file_limit = mebibytes(64);

// As a shell would, it names the refusal that says most.
Result<> start_command(const TaskSpec& spec) {
  const auto arguments = as_argument_vector(spec.arguments);
  const auto environment = as_argument_vector(spec.environment);
  int cause = ENOENT;
  for (const std::string& program : spec.programs) {
    execve(program.c_str(), arguments.data(), environment.data());
    if (errno != ENOENT) cause = errno;
  }
  errno = cause;
  return fail_errno("cannot start {}", spec.arguments.at(0));
}

// A pipe would make the step wait for its whole time.
Result<Fd> open_regular(const std::string& path, int flags, mode_t mode, struct stat& status) {
  Fd file = TRY(open_file(path, flags | O_NONBLOCK, mode));
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot examine {}", path);
  if (S_ISDIR(status.st_mode)) return Failure(Error{path + " is a folder", EISDIR});
  if (!S_ISREG(status.st_mode)) return fail("{} is not a regular file", path);
  return file;
}

Result<> write_files(const Arguments& arguments) {
  for (std::size_t first = 0; first + 2 < arguments.size(); first += 3) {
    const std::string& path = arguments[first];
    if (!path_exists(parent_path(path))) TRY(make_folders(parent_path(path), 0777));
    struct stat status{};
    const Fd file = TRY(open_regular(
        path, O_WRONLY | O_CREAT | (arguments[first + 1].contains('a') ? O_APPEND : O_TRUNC), 0666,
        status));
    TRY(within(path, write_all(file.get(), arguments[first + 2])));
    if (arguments[first + 1].contains('x') &&
        fchmod(file.get(), (status.st_mode & ALLPERMS) | 0111) != 0)
      return fail_errno("cannot make {} executable", path);
  }
  return {};
}

std::string with_crlf(std::string_view text) {
  std::string changed;
  for (const char byte : text) {
    if (byte == '\n' && !changed.ends_with('\r')) changed += '\r';
    changed += byte;
  }
  return changed;
}

Result<> edit_file(const std::string& path, std::string old_text, std::string new_text) {
  struct stat status{};
  const Fd file = TRY(open_regular(path, O_RDWR, 0, status));
  std::string content = TRY(within(path, read_all(file.get(), edited_file_limit)));
  // Callers write LF whatever the file has.
  if (content.contains("\r\n") && with_crlf(content) == content) {
    if (!content.contains(old_text) || old_text.starts_with('\n')) old_text = with_crlf(old_text);
    new_text = with_crlf(new_text);
  }
  const std::size_t place = content.find(old_text);
  if (place == std::string::npos) return fail("`old` is not in {}", path);
  if (content.find(old_text, place + 1) != std::string::npos)
    return fail("`old` is in {} more than once; add some of the text around it", path);
  content.replace(place, old_text.size(), new_text);
  lseek(file.get(), 0, SEEK_SET);
  TRY(within(path, write_all(file.get(), content)));
  if (ftruncate(file.get(), static_cast<off_t>(content.size())) != 0)
    return fail_errno("cannot shorten {}", path);
  return {};
}

Result<> print_from(int source, std::uint64_t most) {
  std::array<char, chunk_size> buffer{};
  while (most > 0) {
    const std::size_t length = TRY(read_some(source, buffer.data(), std::min(most, buffer.size())));
    if (length == 0) break;
    TRY(write_all(STDOUT_FILENO, {buffer.data(), length}));
    most -= length;
  }
  return {};
}

Result<> print_part(const std::string& path, std::uint64_t offset, std::uint64_t length) {
  struct stat status{};
  const Fd file = TRY(open_regular(path, O_RDONLY, 0, status));
  TRY(write_all(results_descriptor, std::to_string(status.st_size)));
  if (offset > 0 && lseek(file.get(), static_cast<off_t>(offset), SEEK_SET) < 0)
    return fail_errno("cannot seek in {}", path);
  return within(path, print_from(file.get(), length));
}

std::string_view kind_name(mode_t mode) {
  if (S_ISREG(mode)) return "file";
  if (S_ISDIR(mode)) return "folder";
  return S_ISLNK(mode) ? "link" : "other";
}

Result<> print_entries(const std::string& path) {
  const Fd folder = TRY(open_file(path, O_RDONLY | O_DIRECTORY));
  std::vector<std::string> names = TRY(within(path, list_folder(folder.get())));
  std::ranges::sort(names);
  std::string lines;
  for (const std::string& name : names) {
    struct stat status{};
    if (fstatat(folder.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0) continue;
    lines += fmt::format("{} {} {}{}", kind_name(status.st_mode),
                         S_ISREG(status.st_mode) ? status.st_size : 0, name, '\0');
  }
  return write_all(STDOUT_FILENO, lines);
}

// A server for `localhost` may listen on either address.
Result<> exchange(std::uint16_t port, std::uint64_t most, std::string_view bytes) {
  auto server = connect_to_loopback(host_address, port);
  if (!server) {
    if (auto other = connect_to_loopback("::1", port)) server = std::move(other);
  }
  const Fd socket = TRY(std::move(server));
  TRY(write_all(socket.get(), bytes));
  return print_from(socket.get(), most);
}

Result<> work_on(const TaskSpec& spec) {
  if (chdir(spec.workdir.c_str()) != 0) return fail_errno("cannot enter {}", spec.workdir);
  const Arguments& given = spec.arguments;
  const auto number = [&](std::size_t index) {
    return parse_unsigned(given.at(index)).value_or(0);
  };
  switch (spec.work) {
    case Work::command:
    case Work::interpreter:
      return start_command(spec);
    case Work::write:
      return write_files(given);
    case Work::edit:
      return edit_file(given.at(0), given.at(1), given.at(2));
    case Work::read:
      return print_part(given.at(0), number(1), number(2));
    case Work::list:
      return print_entries(given.at(0));
    case Work::port:
      return exchange(static_cast<std::uint16_t>(number(0)), number(1), given.at(2));
    case Work::stat:
      return print_status(given.at(0), number(1));
    case Work::make_folder:
      return make_new_folder(given.at(0));
    case Work::move:
      return move_entry(given.at(0), given.at(1));
    case Work::remove:
      return remove_tree(given.at(0));
    case Work::watch:
      return print_changes(given.at(0), number(1));
  }
  return fail("the stepper is from another build");
}

}  // namespace

Result<Fd> connect_to_loopback(const char* address, std::uint16_t port) {
  sockaddr_in v4{.sin_family = AF_INET, .sin_port = htons(port)};
  sockaddr_in6 v6{.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = in6addr_loopback};
  const bool is_v4 = inet_pton(AF_INET, address, &v4.sin_addr) == 1;
  Fd opened(socket(is_v4 ? AF_INET : AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const auto* place = is_v4 ? reinterpret_cast<sockaddr*>(&v4) : reinterpret_cast<sockaddr*>(&v6);
  const int on = 1;
  if (!opened || connect(opened.get(), place, is_v4 ? sizeof v4 : sizeof v6) != 0 ||
      setsockopt(opened.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0) {
    return fail_errno("cannot connect to port {}", port);
  }
  return opened;
}

void do_work(const TaskSpec& spec) {
  const Result<> done = work_on(spec);
  if (done) _exit(0);
  std::ignore = write_all(STDERR_FILENO, done.error().message + "\n");
  const int cause = done.error().system_code;
  const bool is_program = spec.work == Work::command || spec.work == Work::interpreter;
  _exit(is_program || cause <= 0 || cause > unnumbered_failure ? unnumbered_failure : cause);
}

}  // namespace policyc::stepper
