#include "runtime/supervisor/denials.h"

#include <linux/seccomp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <algorithm>
#include <cerrno>

#include "runtime/rules/syscalls/describe.h"
#include "runtime/rules/syscalls/syscall_table.h"
#include "runtime/sandbox/job_filters.h"
#include "runtime/supervisor/path_log.h"

namespace policyc::supervisor {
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

std::string fatal_text(const SyscallData& call, const Refusal& refusal) {
  return fmt::format("{} is a `kill` call ({})",
                     describe_call(host_architecture(), call.number, call.arguments),
                     rule_of(refusal));
}

}  // namespace

DenialLedger::DenialLedger(const SyscallFilter& filter, const sandbox::SupervisionTerms& terms)
    : filter_(filter),
      witness_(terms.witness),
      own_kill_rule_(terms.kernel_kills ? nullptr : sandbox::kill_rule_of(filter)),
      no_own_filter_{.error_number = EPERM,
                     .rule = own_kill_rule_ != nullptr ? rule_of(*own_kill_rule_) : "",
                     .reason = "a filter of the job's own could get round this `kill` rule"} {}

std::optional<std::string> DenialLedger::answer(int listener, PathLog* paths) {
  seccomp_notif notice{};
  // It fails if the call was interrupted in the meantime. The next one's number then shows that.
  if (!witness_ || ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return std::nullopt;
  SyscallData call{notice.data.arch, static_cast<SyscallNumber>(notice.data.nr)};
  std::ranges::copy(notice.data.args, call.arguments.begin());
  const std::uint64_t missed = notice.id - std::exchange(witness_->latest_call, notice.id) - 1;
  unlisted_ += missed;

  Answer answer;
  const bool is_witness = sandbox::loads_filter(call) && call.arguments[3] == witness_->mark;
  if (is_witness) {
    witness_->waiting_call = notice.id;
    awaits_witness_ = false;
  } else if (paths != nullptr && paths->note_and_continue(listener, notice, call)) {
    return std::nullopt;
  } else {
    answer = judge(call);
  }
  if (answer.fatal) return answer.fatal;
  if (missed > 0 && own_kill_rule_ != nullptr) {
    return fmt::format("a signal interrupted a refused call that may have been a `kill` call ({})",
                       rule_of(*own_kill_rule_));
  }
  seccomp_notif_resp response{.id = notice.id, .error = -static_cast<int>(answer.error_number)};
  if (answer.lets_continue) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
  if (!is_witness) ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
  return std::nullopt;
}

// Neither call waits, so a launcher that has been taken over cannot hold up the supervisor.
std::optional<std::string> DenialLedger::answer_launcher(int socket) {
  SyscallData call;
  if (recv(socket, &call, sizeof call, MSG_DONTWAIT) != sizeof call) return std::nullopt;
  // The filter kills these itself behind `process`, so `answers` does not know them.
  const auto loaded = run_bpf(filter_.loaded, call);
  if (loaded && loaded->result == SECCOMP_RET_KILL_PROCESS) return "it used the i386 or x32 entry";
  const Answer answer = judge(call);
  if (answer.fatal) return answer.fatal;
  send(socket, &answer.error_number, sizeof answer.error_number, MSG_DONTWAIT | MSG_NOSIGNAL);
  return std::nullopt;
}

std::string DenialLedger::note_fatal(const SyscallData& call) {
  const Refusal& refusal = sandbox::refusal_for(filter_, call);
  count(call, refusal);
  return fatal_text(call, refusal);
}

void DenialLedger::ask_witness(int listener) {
  if (!witness_ || std::exchange(awaits_witness_, true)) return;
  // If this fails, the witness has gone, and is awaited in vain.
  seccomp_notif_resp response{.id = witness_->waiting_call};
  ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

DenialLedger::Answer DenialLedger::judge(const SyscallData& call) {
  if (sandbox::loads_filter(call) && lets_through(filter_.loaded, call)) return judge_filter_load(call);
  const Refusal& refusal = sandbox::refusal_for(filter_, call);
  if (refusal.kills) return {.fatal = note_fatal(call)};
  if (!sandbox::is_clone_fallback(call, refusal)) count(call, refusal);
  return {.error_number = refusal.error_number};
}

// The policy allows the call, and that rests on registers alone, which cannot change while it
// waits.
DenialLedger::Answer DenialLedger::judge_filter_load(const SyscallData& call) {
  // The kernel refuses a second listener only while ours is open. In the moment between the
  // supervisor's death and the job's, a job could add its own and let denied calls continue.
  if (witness_ && call.number == SyscallNumber{SYS_seccomp} &&
      (call.arguments[1] & SECCOMP_FILTER_FLAG_NEW_LISTENER) != 0) {
    return {.error_number = EBUSY};
  }
  // Libraries pass no filter, to learn which flags the kernel knows.
  if (call.arguments[2] == 0) return {.lets_continue = true};
  if (own_kill_rule_ != nullptr) {
    count(call, no_own_filter_);
    return {.error_number = no_own_filter_.error_number};
  }
  job_has_own_filter_ = true;
  return {.lets_continue = true};
}

void DenialLedger::count(const SyscallData& call, const Refusal& refusal) {
  const Architecture architecture = host_architecture();
  const Syscall* known = find_syscall(architecture, call.number);
  const std::string allowed_by =
      &refusal == &no_own_filter_ ? "" : allowing_rule(architecture, call.number, call.arguments);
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

}  // namespace policyc::supervisor
