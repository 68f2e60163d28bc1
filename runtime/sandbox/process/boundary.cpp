// The job runs on the host's kernel, under Landlock and a seccomp filter. The kernel hands each
// refused call to the supervisor, by a listener that init passes on.
#include <sys/ioctl.h>

#include <algorithm>

#include "runtime/sandbox/job_filters.h"
#include "runtime/sandbox/linux/host_support.h"
#include "runtime/sandbox/linux/namespace_sandbox.h"
#include "runtime/sandbox/process/listened_calls.h"

namespace policyc::sandbox {
namespace {

Result<Landlock> create_landlock(Protections& protections) {
  Landlock landlock = TRY(Landlock::create());
  if (landlock.abi() == 0) {
    TRY(protections.do_without(missing_landlock()));
  } else {
    protections.enforced.push_back(fmt::format("landlock_abi_{}", landlock.abi()));
  }
  return landlock;
}

class ProcessSandbox final : public NamespaceSandbox {
 public:
  using NamespaceSandbox::NamespaceSandbox;

  Result<> load(const JobCommand& command) override {
    observes_paths_ = command.observes_paths;
    return NamespaceSandbox::load(command);
  }

  void answer(const RefusedCall& refused, CallAnswer answer) override {
    respond(refused.id, answer);
  }

  // If this fails, the witness has gone, and is awaited in vain.
  void count_missed_calls() override { respond(listener_.witness_call, {}); }

 protected:
  Result<> create_cgroup(Cgroup& cgroup, Protections& protections) const override {
    return cgroup.create(bundle().limits, protections);
  }

  Result<> set_up(SetUp& steps) const override {
    TRY(steps.enter_namespaces(cores()));
    const Landlock landlock = TRY(create_landlock(steps.protections()));
    const JobTree tree = TRY(steps.build_tree(landlock, Kernel::host));
    TRY(enter_root(tree.root.get()));
    TRY(steps.give_up_rights(tree));
    return steps.become_first_process({"policyc-init"},
                                      {landlock.descriptor(), tree.proc.get(), -1});
  }

  Result<CallTerms> take_call_terms(std::string_view text) override {
    const auto state = value_in<ListenerState>(text);
    if (!state) return fail("the sandbox started a job that cannot be watched");
    listener_ = *state;
    return CallTerms{.are_notified = true, .kernel_kills = state->kernel_kills != 0};
  }

  void receive_call(std::vector<Event>& events) override {
    seccomp_notif notice{};
    // It fails if the call was interrupted in the meantime. The next one's number then shows that.
    if (ioctl(refused_calls(), SECCOMP_IOCTL_NOTIF_RECV, &notice) != 0) return;
    SyscallData call{notice.data.arch, static_cast<SyscallNumber>(notice.data.nr)};
    std::ranges::copy(notice.data.args, call.arguments.begin());
    const std::uint64_t missed = notice.id - std::exchange(listener_.latest_call, notice.id) - 1;

    if (loads_filter(call) && call.arguments[3] == listener_.witness_mark) {
      listener_.witness_call = notice.id;
      events.emplace_back(MissedCalls{missed, true});
    } else if (observes_paths_ && continue_with_path(notice, call, events)) {
      if (missed > 0) events.emplace_back(MissedCalls{missed});
    } else {
      events.emplace_back(RefusedCall{notice.id, call, missed});
    }
  }

 private:
  // True if the caller was still waiting.
  bool respond(std::uint64_t call, CallAnswer answer) {
    seccomp_notif_resp response{.id = call, .error = -static_cast<int>(answer.error_number)};
    if (answer.lets_continue) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    return ioctl(refused_calls(), SECCOMP_IOCTL_NOTIF_SEND, &response) == 0;
  }

  // False, with nothing done, unless it takes a path and the bundle's filter allows it.
  bool continue_with_path(const seccomp_notif& notice, const SyscallData& call,
                          std::vector<Event>& events) {
    auto tried = path_in(notice, call);
    if (!tried || !lets_through(bundle().filters[host_architecture()].loaded, call)) return false;
    // If the caller had died, its number might have meant another process when the path was read.
    if (respond(notice.id, {.lets_continue = true}) && tried->path.starts_with('/'))
      events.emplace_back(std::move(*tried));
    return true;
  }

  ListenerState listener_;
  bool observes_paths_ = false;
};

class ProcessBoundary final : public Boundary {
 public:
  [[nodiscard]] Abilities abilities() const override { return {.observes_paths = true}; }

  [[nodiscard]] std::vector<std::string> installed_files() const override {
    return {find_first_program("init").value_or("")};
  }

  [[nodiscard]] Result<std::string> examine_host() const override {
    return find_first_program("init");
  }

  [[nodiscard]] Result<std::unique_ptr<Sandbox>> prepare(SandboxSpec spec,
                                                         HostTerms terms) const override {
    const std::string init = TRY(find_first_program("init"));
    auto sandbox = std::make_unique<ProcessSandbox>(std::move(spec), std::move(terms));
    TRY(sandbox->prepare(init));
    return sandbox;
  }
};

}  // namespace

const Boundary& process_boundary() {
  static const ProcessBoundary boundary;
  return boundary;
}

}  // namespace policyc::sandbox
