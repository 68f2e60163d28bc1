#include "runtime/rules/syscalls/describe.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc {
namespace {

// The arguments that choose what a call does, rather than what it works on.
struct Selector {
  std::string_view call;
  std::string_view argument;
};
constexpr Selector selectors[] = {
    {"arch_prctl", "code"},  {"bpf", "cmd"},
    {"clone", "flags"},      {"fcntl", "cmd"},
    {"getsockopt", "level"}, {"getsockopt", "optname"},
    {"ioctl", "request"},    {"keyctl", "operation"},
    {"madvise", "advice"},   {"personality", "persona"},
    {"prctl", "option"},     {"seccomp", "operation"},
    {"setsockopt", "level"}, {"setsockopt", "optname"},
    {"socket", "domain"},    {"socketpair", "domain"},
    {"socket", "type"},      {"socketpair", "type"},
    {"unshare", "flags"},
};

// The meaning of these arguments depends on an earlier one: option 2 is SO_REUSEADDR at one level
// and TCP_MAXSEG at another.
struct Dependency {
  std::string_view argument;
  std::uint8_t earlier_position;
  std::string_view earlier_value;
  std::string_view prefix;
};
constexpr Dependency dependencies[] = {
    {"protocol", 0, "AF_INET", "IPPROTO_"},    {"protocol", 0, "AF_INET6", "IPPROTO_"},
    {"protocol", 0, "AF_NETLINK", "NETLINK_"}, {"optname", 1, "SOL_SOCKET", "SO_"},
    {"optname", 1, "SOL_TCP", "TCP_"},         {"optname", 1, "SOL_IP", "IP_"},
    {"optname", 1, "SOL_IPV6", "IPV6_"},
};

struct Call {
  Architecture architecture;
  const SyscallArguments& values;

  [[nodiscard]] bool has(std::uint8_t position, std::string_view constant) const {
    return find_constant(constant)->value[architecture] == sign_extended(values[position], 32);
  }
};

// How the names that fit the argument start, or nothing if none fits.
std::optional<std::string_view> name_prefix(const Call& call, const SyscallArgument& argument) {
  bool depends = false;
  for (const Dependency& dependency : dependencies) {
    if (dependency.argument != argument.name) continue;
    if (call.has(dependency.earlier_position, dependency.earlier_value)) return dependency.prefix;
    depends = true;
  }
  if (depends) return std::nullopt;
  return "";
}

struct NamedValue {
  std::string_view name;
  std::uint64_t value;
};

std::vector<NamedValue> fitting_names(const Call& call, const SyscallArgument& argument) {
  std::vector<NamedValue> names;
  const auto prefix = name_prefix(call, argument);
  if (!prefix) return names;
  for (const SyscallConstant& constant : all_constants()) {
    const auto& value = constant.value[call.architecture];
    if (!value || constant.family != argument.family || !constant.name.starts_with(*prefix)) {
      continue;
    }
    // Protocol 0 asks for the usual protocol, whichever that is.
    if (constant.name == "IPPROTO_IP") continue;
    names.push_back({constant.name, static_cast<std::uint64_t>(*value) & low_bits(argument.bits)});
  }
  return names;
}

std::string number_text(std::uint64_t value) {
  return value < 4096 ? fmt::format("{}", value) : fmt::format("{:#x}", value);
}

// "SOCK_STREAM|SOCK_CLOEXEC|0x100", or empty if no name fits any part.
std::string symbolic_text(std::uint64_t value, const std::vector<NamedValue>& names,
                          std::uint64_t choice_bits) {
  std::vector<std::string> parts;
  const auto choice = std::find_if(names.begin(), names.end(), [&](const NamedValue& named) {
    return named.value == (value & choice_bits) && (choice_bits != 0 || value == 0);
  });
  if (choice != names.end()) {
    parts.emplace_back(choice->name);
    value &= ~choice_bits;
  }
  for (const auto& [name, flag] : names) {
    if (flag == 0 || (flag & choice_bits) != 0 || (value & flag) != flag) continue;
    parts.emplace_back(name);
    value &= ~flag;
  }
  if (!parts.empty() && value != 0) parts.push_back(fmt::format("{:#x}", value));
  return join(parts, "|");
}

std::string value_text(const Call& call, const SyscallArgument& argument) {
  const std::uint64_t value = call.values[argument.position] & low_bits(argument.bits);
  if (argument.is_pointer) return value == 0 ? "null" : fmt::format("{:#x}", value);
  if (argument.family == "file mode") return fmt::format("0o{:o}", value);

  const std::int64_t signed_value = sign_extended(value, argument.bits);
  const bool is_negative = argument.is_signed && signed_value < 0;
  if (const ConstantFamily* family = find_family(argument.family)) {
    std::string text = symbolic_text(value, fitting_names(call, argument), family->choice_bits);
    // Flags joined to a remainder with the sign bit set would not fit the argument in a rule.
    if (!text.empty() && !(is_negative && text.contains('|'))) return text;
  }
  return is_negative ? fmt::format("{}", signed_value) : number_text(value);
}

bool selects(const Call& call, const Syscall& syscall, const SyscallArgument& argument) {
  // Each protocol is a different part of the kernel.
  if (argument.name == "protocol") return !call.has(0, "AF_UNIX");
  return std::any_of(std::begin(selectors), std::end(selectors), [&](const Selector& selector) {
    return selector.call == syscall.name && selector.argument == argument.name;
  });
}

constexpr std::uint64_t socket_type_bits = 0xf;

bool is_risky_socket(Architecture architecture, SyscallArguments arguments) {
  arguments[1] &= socket_type_bits;
  const Call call{architecture, arguments};
  if (call.has(0, "AF_PACKET") || call.has(1, "SOCK_PACKET")) return true;
  // A netlink socket is of the type SOCK_RAW whatever it does.
  if (call.has(0, "AF_NETLINK")) return false;
  if (call.has(1, "SOCK_RAW")) return true;
  if (!call.has(0, "AF_INET") && !call.has(0, "AF_INET6")) return false;
  // With protocol 0, SOCK_SEQPACKET gives SCTP.
  return call.has(1, "SOCK_SEQPACKET") || call.has(2, "IPPROTO_SCTP") ||
         call.has(2, "IPPROTO_MPTCP");
}

std::string selecting_test(const Call& call, const SyscallArgument& argument) {
  if (argument.family != "socket type") {
    return fmt::format("{} == {}", argument.name, value_text(call, argument));
  }
  SyscallArguments plain = call.values;
  plain[argument.position] &= socket_type_bits;
  return fmt::format("({} & {:#x}) == {}", argument.name, socket_type_bits,
                     value_text({call.architecture, plain}, argument));
}

}  // namespace

std::string describe_argument(Architecture architecture, const SyscallArgument& argument,
                              const SyscallArguments& arguments) {
  return value_text({architecture, arguments}, argument);
}

std::string describe_call(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments) {
  const Syscall* syscall = find_syscall(architecture, number);
  if (syscall == nullptr) return fmt::format("syscall {}", static_cast<std::int32_t>(number));

  std::vector<std::string> parts;
  for (const SyscallArgument& argument : syscall->arguments) {
    const bool goes_by_position = argument.name == fmt::format("arg{}", argument.position);
    if (goes_by_position && arguments[argument.position] == 0) continue;
    parts.push_back(
        fmt::format("{}={}", argument.name, value_text({architecture, arguments}, argument)));
  }
  return fmt::format("{}({})", syscall->name, join(parts, ", "));
}

std::string allowing_rule(Architecture architecture, SyscallNumber number,
                          const SyscallArguments& arguments) {
  const Syscall* syscall = find_syscall(architecture, number);
  if (syscall == nullptr) return "";
  if (syscall->name.starts_with("socket") && is_risky_socket(architecture, arguments)) return "";

  const Call call{architecture, arguments};
  std::vector<std::string> tests;
  for (const SyscallArgument& argument : syscall->arguments) {
    if (selects(call, *syscall, argument)) tests.push_back(selecting_test(call, argument));
  }
  return fmt::format("allow {}{}{}", syscall->name, tests.empty() ? "" : " if ",
                     join(tests, " and "));
}

}  // namespace policyc
