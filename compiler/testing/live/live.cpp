#include "compiler/testing/live/live.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "compiler/testing/live/probe_job.h"
#include "runtime/base/path.h"
#include "runtime/rules/syscalls/syscall_table.h"

namespace policyc::compiler {
namespace {

struct AskedPath {
  std::size_t question;
  Access access;
  std::string written;
  Answer answer;
};

struct AskedSyscall {
  std::size_t question;
  Action action;
};

bool shows(const PathSighting& seen, Access access) {
  if (access == Access::read) return seen.can_read;
  return access == Access::write ? seen.can_write : seen.can_execute;
}

// The compiler answers for a place, whether or not a file is there. So where there is none, the
// nearest folder above it must give the same answer.
class PathJudge {
 public:
  PathJudge(const JobFiles& files, const AskedPath& asked) : files_(files), asked_(asked) {
    const JobTree::Place place = files.follow(asked.answer.place, {})->place;
    const auto& visible = files.tree().node(place.node).visible;
    granting_ = files.tree().grant(place, asked.access, nullptr);
    is_hidden_ = !visible.empty() && (visible.front()->mount.kind == MountKind::hidden ||
                                      visible.front()->mount.kind == MountKind::proc);
  }

  // Of the path as it was written, and of the place that the compiler says it leads to.
  [[nodiscard]] LiveAnswer judge(const PathSighting& written, const PathSighting& place) const {
    if (written.path == asked_.written) return {true, of_existing(written)};
    if (!asked_.answer.allowed) return {true, of_missing_and_denied(place)};
    if (place.path == asked_.answer.place)
      return {true, fmt::format("it does not lead to {}: {}", place.path, written.error)};
    return of_missing_and_allowed(place);
  }

 private:
  [[nodiscard]] std::string of_existing(const PathSighting& seen) const {
    const Access access = asked_.access;
    const bool is_blank = is_hidden_ && seen.is_empty && access != Access::write;
    if ((shows(seen, access) && !is_blank) == asked_.answer.allowed ||
        (asked_.answer.allowed && shows(seen, access))) {
      return "";
    }
    if (!asked_.answer.allowed) return fmt::format("the job can {} it", to_string(access));
    return fmt::format("the job cannot {} it{}{}", to_string(access),
                       seen.error.empty() ? "" : ": ", seen.error);
  }

  [[nodiscard]] std::string of_missing_and_denied(const PathSighting& above) const {
    const bool can_make_it = above.can_write && above.path != asked_.answer.place &&
                             !is_within(above.path, "/dev") && shows(above, asked_.access);
    return can_make_it ? fmt::format("the job can make it in {}", above.path) : "";
  }

  [[nodiscard]] LiveAnswer of_missing_and_allowed(const PathSighting& above) const {
    if (granting_ == nullptr) return {true, "it is missing: " + above.error};
    const Mount& mount = granting_->mount;
    const bool is_of_host = has_source(mount) && !files_.is_in_pinned_image(mount);
    const auto host_has = [&](const std::string& path) {
      return is_of_host && access(path.c_str(), F_OK) == 0;
    };
    if (host_has(source_at(mount, asked_.answer.place)))
      return {true, "this host has it, and the job does not: " + above.error};
    if (!is_within(above.path, mount.path)) {
      if (mount.optional && !host_has(mount.source)) return {};
      return {true, fmt::format("nothing is mounted at {}", mount.path)};
    }
    if (shows(above, asked_.access)) return {true};
    return {true, fmt::format("the job cannot {} {}", to_string(asked_.access), above.path)};
  }

  const JobFiles& files_;
  const AskedPath& asked_;
  const Placement* granting_ = nullptr;
  bool is_hidden_ = false;
};

std::string judge_call(Action action, const std::optional<std::uint64_t>& error) {
  if (!error) return action.effect == Effect::kill ? "" : "it kills the job";
  if (*error == let_through_errno) return lets_through(action.effect) ? "" : "the filter allows it";
  if (action.effect == Effect::deny && *error == action.error_number) return "";
  if (*error == 0) return "it was not stopped by any filter";
  const std::string_view name = error_name(static_cast<std::uint32_t>(*error));
  return "it fails with " + (name.empty() ? fmt::format("errno {}", *error) : std::string(name));
}

// The supervisor judges these itself, before the filter is asked.
bool loads_own_filter(const SyscallData& call) {
  const auto operation = static_cast<std::uint32_t>(call.arguments[0]);
  return (call.number == SyscallNumber{SYS_seccomp} && operation == SECCOMP_SET_MODE_FILTER) ||
         (call.number == SyscallNumber{SYS_prctl} && operation == PR_SET_SECCOMP);
}

// What the policy does with the call, unless the probe cannot ask.
std::optional<Action> probed_action(const Policy& policy, const SyscallData& call) {
  const auto action_with = [&](const SyscallArguments& arguments) {
    return evaluate(policy.syscalls, host_architecture(),
                    {call.audit_architecture, call.number, arguments})
        .action;
  };
  const Action action = action_with(call.arguments);
  if (action_with(with_mark(call.arguments, CallMark::dry)) != action ||
      action_with(with_mark(call.arguments, CallMark::yielding)) != action ||
      (loads_own_filter(call) && lets_through(action.effect))) {
    return std::nullopt;
  }
  return action;
}

// Most of /proc belongs to a process, and the probe is not the job.
bool can_be_probed(const Answer& answer, Access access) {
  if (answer.place.empty()) return false;
  if (!is_within(answer.place, "/proc")) return true;
  return access == Access::read && answer.advice.empty() && !answer.place.contains("/fd");
}

}  // namespace

Result<std::vector<LiveAnswer>> ask_sandbox(const Policy& policy, Answerer& answerer,
                                            const std::vector<TestedQuestion>& questions,
                                            const SampleJob& host) {
  std::vector<AskedPath> asked_paths;
  std::vector<AskedSyscall> asked_calls;
  std::vector<std::string> paths;
  std::vector<SyscallData> calls;
  for (std::size_t index = 0; index < questions.size(); ++index) {
    const Question& question = questions[index].question;
    if (const auto access = access_of(question.kind)) {
      Answer answer = TRY(answerer.answer(question));
      if (!can_be_probed(answer, *access)) continue;
      const std::string written = question.is_of_host ? answer.place : question.words.front();
      paths.insert(paths.end(), {written, answer.place});
      asked_paths.push_back({index, *access, written, std::move(answer)});
    } else if (question.kind == QuestionKind::syscall &&
               architecture_of(question) == host_architecture()) {
      const SyscallData call = TRY(parse_call(host_architecture(), question.words)).call;
      const auto action = probed_action(policy, call);
      if (!action) continue;
      calls.push_back(call);
      asked_calls.push_back({index, *action});
    }
  }
  const Sightings seen = TRY(probe_sandbox(policy, host, std::move(paths), calls));
  std::vector<LiveAnswer> answers(questions.size());
  for (std::size_t index = 0; index < asked_paths.size(); ++index) {
    answers[asked_paths[index].question] =
        PathJudge(answerer.files(), asked_paths[index])
            .judge(seen.paths.at(2 * index), seen.paths.at((2 * index) + 1));
  }
  for (std::size_t index = 0; index < asked_calls.size(); ++index) {
    const auto& [question, action] = asked_calls[index];
    answers[question] = {true, judge_call(action, seen.errors.at(index))};
  }
  return answers;
}

}  // namespace policyc::compiler
