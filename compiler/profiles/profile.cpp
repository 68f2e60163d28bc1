#include "compiler/profiles/profile.h"

#include <linux/seccomp.h>

#include <algorithm>
#include <cerrno>
#include <nlohmann/json.hpp>

#include "runtime/base/json.h"
#include "runtime/base/text.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

// Unlike Json, this holds unsigned 64-bit values exactly.
using Node = nlohmann::json;
using Strings = std::vector<std::string>;
using KernelVersion = std::pair<std::uint64_t, std::uint64_t>;

constexpr int depth_limit = 8;
constexpr std::uint64_t largest_errno = 4094;  // that libseccomp takes
constexpr KernelVersion oldest_supported_kernel{5, 14};

constexpr std::string_view capabilities =
    "AUDIT_CONTROL AUDIT_READ AUDIT_WRITE BLOCK_SUSPEND BPF CHECKPOINT_RESTORE CHOWN DAC_OVERRIDE "
    "DAC_READ_SEARCH FOWNER FSETID IPC_LOCK IPC_OWNER KILL LEASE LINUX_IMMUTABLE MAC_ADMIN "
    "MAC_OVERRIDE MKNOD NET_ADMIN NET_BIND_SERVICE NET_BROADCAST NET_RAW PERFMON SETFCAP SETGID "
    "SETPCAP SETUID SYSLOG SYS_ADMIN SYS_BOOT SYS_CHROOT SYS_MODULE SYS_NICE SYS_PACCT SYS_PTRACE "
    "SYS_RAWIO SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG WAKE_ALARM";

struct KnownAction {
  std::string_view name;
  Effect effect;
  std::uint32_t code;
};
constexpr KnownAction known_actions[] = {
    {"SCMP_ACT_ALLOW", Effect::allow, SECCOMP_RET_ALLOW},
    {"SCMP_ACT_LOG", Effect::log, SECCOMP_RET_LOG},
    {"SCMP_ACT_ERRNO", Effect::deny, SECCOMP_RET_ERRNO},
    {"SCMP_ACT_KILL", Effect::kill, SECCOMP_RET_KILL_THREAD},
    {"SCMP_ACT_KILL_THREAD", Effect::kill, SECCOMP_RET_KILL_THREAD},
    {"SCMP_ACT_KILL_PROCESS", Effect::kill, SECCOMP_RET_KILL_PROCESS},
};

using Meaning = std::pair<std::string_view, std::string_view>;
constexpr Meaning inexpressible_actions[] = {
    {"SCMP_ACT_NOTIFY", "hands the call to a listener"},
    {"SCMP_ACT_TRACE", "hands the call to a tracer"},
    {"SCMP_ACT_TRAP", "raises a signal that the program may catch"},
};
// These change no call's outcome.
constexpr Meaning harmless_flags[] = {
    {"SECCOMP_FILTER_FLAG_TSYNC", ""},
    {"SECCOMP_FILTER_FLAG_LOG", "denials go to the job's receipt, not to the kernel's log"},
    {"SECCOMP_FILTER_FLAG_SPEC_ALLOW", "a policy does not choose speculation mitigations"},
};

constexpr std::string_view masked_equal = "SCMP_CMP_MASKED_EQ";
constexpr std::pair<std::string_view, Comparison> operators[] = {
    {"SCMP_CMP_EQ", Comparison::equal},   {"SCMP_CMP_NE", Comparison::not_equal},
    {"SCMP_CMP_LT", Comparison::less},    {"SCMP_CMP_LE", Comparison::less_or_equal},
    {"SCMP_CMP_GT", Comparison::greater}, {"SCMP_CMP_GE", Comparison::greater_or_equal},
    {masked_equal, Comparison::equal},
};

template <typename Row, std::size_t count>
const Row* find_row(const Row (&rows)[count], std::string_view name) {
  const Row* row = std::ranges::find(rows, name, &Row::first);
  return row == std::end(rows) ? nullptr : row;
}

std::string in_ticks(std::string_view text) { return fmt::format("`{}`", shortened(text, 60)); }

// A value with its place in the file, such as "syscalls[3].args[0]". Null means absent.
struct Field {
  const Node* node;
  std::string place;

  [[nodiscard]] bool is_absent() const { return node == nullptr || node->is_null(); }

  [[nodiscard]] Field operator[](const std::string& key) const {
    return {!is_absent() && node->contains(key) ? &node->at(key) : nullptr,
            place.empty() ? key : place + "." + key};
  }

  [[nodiscard]] Result<> has_only(std::string_view keys) const {
    if (is_absent()) return {};
    const std::string_view name = place.empty() ? std::string_view("the profile") : place;
    if (!node->is_object()) return fail("{} must be an object", name);
    const auto known = split(keys, ' ');
    for (auto member = node->begin(); member != node->end(); ++member) {
      if (std::ranges::count(known, member.key()) == 0) {
        return fail("{} has the unknown field {}; the fields are: {}", name, in_ticks(member.key()),
                    keys);
      }
    }
    return {};
  }

  [[nodiscard]] Result<std::vector<Field>> items() const {
    std::vector<Field> fields;
    if (is_absent()) return fields;
    if (!node->is_array()) return fail("{} must be a list", place);
    for (const Node& item : *node) {
      fields.push_back({&item, fmt::format("{}[{}]", place, fields.size())});
      if (item.is_null()) return fail("{} is null", fields.back().place);
    }
    return fields;
  }

  [[nodiscard]] Result<std::string> text() const {
    if (is_absent()) return "";
    if (!node->is_string()) return fail("{} must be a string", place);
    return node->get<std::string>();
  }

  [[nodiscard]] Result<Strings> texts() const {
    Strings strings;
    for (const Field& item : TRY(items())) strings.push_back(TRY(item.text()));
    return strings;
  }

  [[nodiscard]] Result<std::uint64_t> number() const {
    if (is_absent()) return 0;
    if (!node->is_number_unsigned()) {
      return fail("{} must be a whole number from 0 to 2^64 - 1, in plain digits", place);
    }
    return node->get<std::uint64_t>();
  }
};

// Podman also takes an errno by name. runc sees only the number.
Result<std::uint64_t> read_errno(const Field& number, const Field& name, Warnings& warnings) {
  const std::string text = TRY(name.text());
  if (text.empty()) return number.is_absent() ? EPERM : number.number();
  std::optional<std::uint64_t> named = find_error_number(text);
  if (!named) named = parse_unsigned(text);
  if (!named) return fail("{}: there is no errno {}", name.place, in_ticks(text));
  if (number.is_absent()) return *named;
  if (TRY(number.number()) != *named) {
    warnings.push_back(
        fmt::format("{} and {} disagree; the number is used", name.place, number.place));
  }
  return number.number();
}

Result<ProfileAction> read_denial(const Field& number, const Field& name, Warnings& warnings) {
  std::uint64_t error = TRY(read_errno(number, name, warnings));
  if (error > largest_errno) {
    warnings.push_back(
        fmt::format("{}: {} is no errno, and runc refuses it; EPERM is used", number.place, error));
    error = EPERM;
  }
  const auto narrow = static_cast<std::uint32_t>(error);
  if (error_name(narrow).empty()) {
    return fail("{}: a policy denies only with an errno that has a name, and {} has none",
                number.place, error);
  }
  return ProfileAction{{Effect::deny, narrow}, SECCOMP_RET_ERRNO | narrow};
}

Result<ProfileAction> read_action(const Field& action, const Field& errno_number,
                                  const Field& errno_name, Warnings& warnings) {
  const std::string name = TRY(action.text());
  if (name.empty()) return fail("{} is missing", action.place);
  if (const Meaning* meaning = find_row(inexpressible_actions, name)) {
    return fail("{}: {} {}, which a policy cannot express", action.place, name, meaning->second);
  }
  const KnownAction* known = std::ranges::find(known_actions, name, &KnownAction::name);
  if (known == std::end(known_actions)) {
    return fail("{}: there is no action {}", action.place, in_ticks(name));
  }
  if (known->effect == Effect::deny) return read_denial(errno_number, errno_name, warnings);
  if (TRY(errno_number.number()) != 0 || !TRY(errno_name.text()).empty()) {
    warnings.push_back(fmt::format("{}: {} takes no errno, so it is ignored", action.place, name));
  }
  if (known->code == SECCOMP_RET_KILL_THREAD) {
    warnings.push_back(
        fmt::format("{}: {} kills one thread; the policy kills the process", action.place, name));
  }
  return ProfileAction{{known->effect}, known->code};
}

Result<ArgumentTest> read_test(const Field& field) {
  TRY(field.has_only("index value valueTwo op"));
  const std::uint64_t index = TRY(field["index"].number());
  if (index > 5) return fail("{}.index must be from 0 to 5", field.place);
  const std::string name = TRY(field["op"].text());
  const auto* known = find_row(operators, name);
  if (known == nullptr) return fail("{}.op: there is no operator {}", field.place, in_ticks(name));
  ArgumentTest test{.position = static_cast<std::uint8_t>(index),
                    .comparison = known->second,
                    .value = TRY(field["value"].number())};
  const std::uint64_t second = TRY(field["valueTwo"].number());
  if (name == masked_equal) {
    test.mask = test.value;
    test.value = second & test.mask;  // as libseccomp does
  }
  return test;
}

Result<bool> kernel_is_at_least(const Field& field, Warnings& warnings) {
  const std::string text = TRY(field.text());
  if (text.empty()) return false;
  const auto parts = split(text, '.');
  const auto major = parse_unsigned(parts.front());
  const auto minor = parse_unsigned(parts.back());
  if (parts.size() != 2 || !major || !minor) return fail("{} must look like \"4.8\"", field.place);
  if (KernelVersion{*major, *minor} > oldest_supported_kernel) {
    warnings.push_back(
        fmt::format("{}: the policy assumes Linux {}.{} or later", field.place, *major, *minor));
  }
  return true;
}

// An entry needs all that it includes, and none of what it excludes.
Result<bool> applies(const Field& entry, const Container& container, Warnings& warnings) {
  const Field includes = entry["includes"];
  const Field excludes = entry["excludes"];
  TRY(includes.has_only("caps arches minKernel"));
  TRY(excludes.has_only("caps arches minKernel"));
  const std::string_view arch = container.architecture == Architecture::x86_64 ? "amd64" : "arm64";
  const auto is_held = [&](const std::string& capability) {
    return std::ranges::count(container.capabilities, capability) != 0;
  };
  const Strings arches = TRY(includes["arches"].texts());
  const bool is_included = std::ranges::all_of(TRY(includes["caps"].texts()), is_held) &&
                           (arches.empty() || std::ranges::count(arches, arch) != 0);
  const bool is_excluded = std::ranges::any_of(TRY(excludes["caps"].texts()), is_held) ||
                           std::ranges::count(TRY(excludes["arches"].texts()), arch) != 0;
  if (!is_included || is_excluded) return false;
  TRY(kernel_is_at_least(includes["minKernel"], warnings));
  return !TRY(kernel_is_at_least(excludes["minKernel"], warnings));
}

Result<ProfileEntry> read_entry(const Field& field, std::size_t index, Warnings& warnings) {
  ProfileEntry entry{.index = index};
  entry.names = TRY(field["names"].texts());
  entry.comment = TRY(field["comment"].text());
  if (std::string name = TRY(field["name"].text()); !name.empty()) {
    if (!entry.names.empty()) return fail("{} has both `name` and `names`", field.place);
    entry.names.push_back(std::move(name));
  }
  if (entry.names.empty()) warnings.push_back(field.place + " names no syscall");
  entry.action = TRY(read_action(field["action"], field["errnoRet"], field["errno"], warnings));
  for (const Field& test : TRY(field["args"].items())) entry.tests.push_back(TRY(read_test(test)));
  return entry;
}

// A policy serves the native architecture alone, so only the form of these matters.
Result<> check_architectures(const Field& top) {
  const std::vector<Field> map = TRY(top["archMap"].items());
  if (!TRY(top["architectures"].texts()).empty() && !map.empty()) {
    return fail("the profile has both `architectures` and `archMap`");
  }
  for (const Field& row : map) {
    TRY(row.has_only("architecture subArchitectures"));
    TRY(row["architecture"].text());
    TRY(row["subArchitectures"].texts());
  }
  return {};
}

Result<> check_loading(const Field& top, Warnings& warnings) {
  if (!TRY(top["listenerPath"].text()).empty() || !TRY(top["listenerMetadata"].text()).empty()) {
    return fail(
        "the profile has a notify listener (`listenerPath`), which a policy cannot express");
  }
  for (const std::string& flag : TRY(top["flags"].texts())) {
    const Meaning* meaning = find_row(harmless_flags, flag);
    if (meaning == nullptr) return fail("flags: a policy cannot express {}", in_ticks(flag));
    if (!meaning->second.empty()) {
      warnings.push_back(fmt::format("{} has no effect: {}", flag, meaning->second));
    }
  }
  return {};
}

}  // namespace

Result<Profile> read_profile(std::string_view text, const Container& container,
                             Warnings& warnings) {
  TRY(parse_json(text, depth_limit));  // for its strictness and its messages
  const Node root = Node::parse(text, nullptr, false);
  const Field top{&root, ""};
  TRY(
      top.has_only("defaultAction defaultErrnoRet defaultErrno architectures archMap flags "
                   "listenerPath listenerMetadata syscalls"));
  TRY(check_architectures(top));
  TRY(check_loading(top, warnings));
  Profile profile;
  profile.default_action =
      TRY(read_action(top["defaultAction"], top["defaultErrnoRet"], top["defaultErrno"], warnings));
  const std::vector<Field> entries = TRY(top["syscalls"].items());
  for (std::size_t index = 0; index < entries.size(); ++index) {
    const Field& entry = entries[index];
    TRY(entry.has_only("name names action errnoRet errno args comment includes excludes"));
    if (TRY(applies(entry, container, warnings))) {
      profile.entries.push_back(TRY(read_entry(entry, index, warnings)));
    }
  }
  return profile;
}

Result<std::string> capability_name(std::string_view spelling) {
  const std::string lower = to_lower_ascii(spelling);
  for (const std::string_view name : split(capabilities, ' ')) {
    const std::string bare = to_lower_ascii(name);
    if (lower == bare || lower == "cap_" + bare) return fmt::format("CAP_{}", name);
  }
  return fail("there is no capability {}; write one such as CAP_SYS_ADMIN", in_ticks(spelling));
}

}  // namespace policyc::compiler
