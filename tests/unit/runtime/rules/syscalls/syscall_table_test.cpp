#include "runtime/rules/syscalls/syscall_table.h"

#include <seccomp.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <utility>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/describe.h"
#include "tests/unit/support.h"

namespace policyc {
namespace {

constexpr Architecture x86_64 = Architecture::x86_64;
constexpr Architecture aarch64 = Architecture::aarch64;

TEST_CASE("the tables hold exactly the published syscalls") {
  for (const auto& [architecture, file] : {std::pair{x86_64, "x86_64"}, {aarch64, "arm64"}}) {
    const auto path = shared_data(fmt::format("syscall-tables/syscalls-{}.txt", file));
    if (!path) return;
    const std::string text = must(read_file(*path, mebibytes(1)));
    std::map<std::string_view, std::string> published;
    for (const std::string_view line : split(text, '\n')) {
      const auto fields = split(line, '\t');
      if (fields.size() == 2) published[fields[0]] = fields[1];
    }
    CHECK(all_syscalls(architecture).size() == published.size());
    for (const Syscall& call : all_syscalls(architecture)) {
      CHECK(published[call.name] == std::to_string(std::to_underlying(call.number)));
      CHECK(find_syscall(architecture, call.name) == &call);
      CHECK(find_syscall(architecture, call.number) == &call);
    }
  }
}

TEST_CASE("libseccomp gives the same number to every name that it knows") {
  for (const Architecture architecture : all_architectures) {
    int compared = 0;
    for (const Syscall& call : all_syscalls(architecture)) {
      const int theirs = seccomp_syscall_resolve_name_arch(audit_value(architecture),
                                                           std::string(call.name).c_str());
      if (theirs < 0) continue;
      CHECK(theirs == static_cast<int>(call.number));
      ++compared;
    }
    CHECK(compared > 280);
  }
}

TEST_CASE("arguments have their own architecture's position, and the width that is read") {
  CHECK(find_syscall(x86_64, "clone")->arguments[4].name == "tls");
  CHECK(find_syscall(aarch64, "clone")->arguments[3].name == "tls");
  CHECK(find_syscall(x86_64, "clone")->arguments[0].bits == 32);
  CHECK(find_syscall(x86_64, "preadv2")->arguments.back().position == 5);
  CHECK(find_syscall(x86_64, "openat")->arguments[3].bits == 16);
}

TEST_CASE("no name means two things") {
  for (const SyscallConstant& constant : all_constants()) {
    CHECK(find_constant(constant.name) == &constant);
  }
  for (const Syscall& call : all_syscalls(x86_64)) {
    for (const SyscallArgument& argument : call.arguments) {
      CHECK(std::ranges::count(call.arguments, argument.name, &SyscallArgument::name) == 1);
      if (argument.name.size() == 4 && argument.name.starts_with("arg") &&
          argument.name[3] <= '9') {
        CHECK(argument.name[3] - '0' == argument.position);
      }
    }
  }
}

TEST_CASE("errors have names") {
  CHECK(find_error_number("EWOULDBLOCK") == EAGAIN);
  CHECK(error_name(EAGAIN) == "EAGAIN");
  CHECK(error_name(4000).empty());
  CHECK_FALSE(find_error_number("EOOPS"));
}

TEST_CASE("a call is described, and allowed, in the words of a policy") {
  const struct {
    std::string_view name;
    SyscallArguments arguments;
    std::string description;
    std::string rule;
  } cases[] = {
      {"socket",
       {2, 0x80001},
       "socket(domain=AF_INET, type=SOCK_STREAM|SOCK_CLOEXEC, protocol=0)",
       "allow socket if domain == AF_INET and (type & 0xf) == SOCK_STREAM and protocol == 0"},
      {"socket",
       {2, 1, 132},
       "socket(domain=AF_INET, type=SOCK_STREAM, protocol=IPPROTO_SCTP)",
       ""},
      {"prctl", {26, 2}, "prctl(option=PR_SET_TSC, arg1=2)", "allow prctl if option == PR_SET_TSC"},
      {"socket",
       {16, 3, 9},
       "socket(domain=AF_NETLINK, type=SOCK_RAW, protocol=NETLINK_AUDIT)",
       "allow socket if domain == AF_NETLINK and (type & 0xf) == SOCK_RAW and protocol == "
       "NETLINK_AUDIT"},
      {"ioctl",
       {0, 0x7'0000'5412, 0x7f00},
       "ioctl(fd=0, request=TIOCSTI, argp=0x7f00)",
       "allow ioctl if request == TIOCSTI"},
      {"ioctl",
       {3, 0xc0de'0001},
       "ioctl(fd=3, request=0xc0de0001, argp=null)",
       "allow ioctl if request == 0xc0de0001"},
      {"openat",
       {0xffff'ff9c, 0, 0x241, 0644},
       "openat(dirfd=AT_FDCWD, pathname=null, flags=O_WRONLY|O_CREAT|O_TRUNC, mode=0o644)",
       "allow openat"},
      {"setsockopt",
       {3, 6, 2},
       "setsockopt(sockfd=3, level=SOL_TCP, optname=TCP_MAXSEG, optval=null, optlen=0)",
       "allow setsockopt if level == SOL_TCP and optname == TCP_MAXSEG"},
      {"unshare",
       {0x1000'0001},
       "unshare(flags=CLONE_NEWUSER|0x1)",
       "allow unshare if flags == CLONE_NEWUSER|0x1"},
      {"kill", {~0ULL, 9}, "kill(pid=-1, sig=SIGKILL)", "allow kill"},
      {"swapoff", {0x7f00}, "swapoff(path=0x7f00)", "allow swapoff"},
  };
  for (const auto& [name, arguments, description, rule] : cases) {
    for (const Architecture architecture : all_architectures) {
      const SyscallNumber number = find_syscall(architecture, name)->number;
      CHECK(describe_call(architecture, number, arguments) == description);
      CHECK(allowing_rule(architecture, number, arguments) == rule);
    }
  }
  CHECK(describe_call(x86_64, SyscallNumber{0xffff'ffff}, {}) == "syscall -1");
  CHECK(allowing_rule(x86_64, SyscallNumber{999}, {}).empty());
}

}  // namespace
}  // namespace policyc
