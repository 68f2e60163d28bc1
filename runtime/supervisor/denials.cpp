#include "runtime/supervisor/denials.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "runtime/format/syscalls/describe.h"
#include "runtime/format/syscalls/syscall_table.h"
#include "runtime/supervisor/path_log.h"

namespace policyc {
namespace {

// A job can vary one call's arguments without end. That must not push other calls off the list.
constexpr std::ptrdiff_t variants_of_one_call = 8;

std::string rule_of(const Refusal& refusal) {
  if (refusal.cause == RefusalCause::rule) return refusal.rule;
  return refusal.cause == RefusalCause::by_default ? "default" : "unknown syscall";
}

std::string action_of(const Refusal& refusal) {
  if (refusal.kills) return "kill";
  const std::string_view name = error_name(refusal.error_number);
  return name.empty() ? fmt::format("errno {}", refusal.error_number) : std::string(name);
}

// This refuses nothing: the C library then calls clone, which the policy judges. Counting it would
// give a denial to every program with a thread.
bool is_clone_fallback(const SyscallData& call, const Refusal& refusal) {
  return call.number == SyscallNumber{SYS_clone3} && !refusal.kills &&
         refusal.error_number == ENOSYS;
}

}  // namespace

std::optional<std::string> DenialLedger::answer(int listener, PathLog* paths) {
  seccomp_notif notice{};
  // It fails if the caller died in the meantime.
  if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return std::nullopt;
  SyscallData call{notice.data.arch, static_cast<SyscallNumber>(notice.data.nr)};
  std::ranges::copy(notice.data.args, call.arguments.begin());
  if (paths != nullptr && paths->note_and_continue(listener, notice, call)) return std::nullopt;

  const Refusal& refusal = refusal_for(call);
  if (auto fatal = note(call, refusal)) return fatal;
  seccomp_notif_resp response{.id = notice.id, .error = -static_cast<int>(refusal.error_number)};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  return std::nullopt;
}

// Neither call waits, so a launcher that has been taken over cannot hold up the supervisor.
std::optional<std::string> DenialLedger::answer_launcher(int socket) {
  SyscallData call;
  if (recv(socket, &call, sizeof call, MSG_DONTWAIT) != sizeof call) return std::nullopt;
  // The filter kills these itself behind `process`, so `answers` does not know them.
  const auto loaded = run_bpf(filter_.loaded, call);
  if (loaded && loaded->result == SECCOMP_RET_KILL_PROCESS) return "it used the x32 entry";
  const Refusal& refusal = refusal_for(call);
  if (auto fatal = note(call, refusal)) return fatal;
  send(socket, &refusal.error_number, sizeof refusal.error_number, MSG_DONTWAIT | MSG_NOSIGNAL);
  return std::nullopt;
}

std::optional<std::string> DenialLedger::note(const SyscallData& call, const Refusal& refusal) {
  if (!is_clone_fallback(call, refusal)) count(call, refusal);
  if (refusal.kills) {
    return fmt::format("{} is a `kill` call ({})",
                       describe_call(host_architecture(), call.number, call.arguments),
                       rule_of(refusal));
  }
  return std::nullopt;
}

const Refusal& DenialLedger::refusal_for(const SyscallData& call) const {
  static const Refusal unexplained{.kills = true, .rule = "the bundle has no answer for it"};
  const auto run = run_bpf(filter_.answers, call);
  return run && run->result < filter_.refusals.size() ? filter_.refusals[run->result] : unexplained;
}

void DenialLedger::count(const SyscallData& call, const Refusal& refusal) {
  const Architecture architecture = host_architecture();
  const Syscall* known = find_syscall(architecture, call.number);
  const std::string allowed_by = allowing_rule(architecture, call.number, call.arguments);
  const auto danger = run_bpf(filter_.dangerous, call);
  const bool dangerous = danger && danger->result == SECCOMP_RET_ALLOW;
  // All unknown numbers share one entry.
  const std::tuple key{known != nullptr ? call.number : SyscallNumber{~0U}, &refusal, allowed_by,
                       dangerous};
  if (const auto position = positions_.find(key); position != positions_.end()) {
    ++listed_[position->second].count;
    return;
  }

  const std::string what(known != nullptr ? known->name : "unknown");
  const auto variants = std::ranges::count_if(listed_, [&](const Denial& denial) {
    return denial.what == what && denial.dangerous == dangerous;
  });
  // Each call's first denial is always listed, and the number of calls bounds those.
  if (variants > 0 && !refusal.kills &&
      (variants >= variants_of_one_call || listed_.size() >= listed_denial_limit)) {
    ++unlisted_;
    return;
  }
  positions_[key] = listed_.size();
  listed_.push_back({.what = what,
                     .call = describe_call(architecture, call.number, call.arguments),
                     .rule = rule_of(refusal),
                     .reason = refusal.reason,
                     .action = action_of(refusal),
                     .allowed_by = allowed_by,
                     .count = 1,
                     .dangerous = dangerous});
}

}  // namespace policyc
