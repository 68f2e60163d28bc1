#include "runtime/gateway/core/runtime_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "runtime/gateway/core/job_report.h"
#include "runtime/support/console.h"
#include "runtime/support/process.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

// This borrows the gateway's memory, so it makes only system calls. Every signal is blocked until
// its handler is gone. SIGTERM rather than SIGKILL lets the
// runtime revoke credentials and sign a receipt, even if no gateway is ever started again.
[[noreturn]] void become_runtime(char* const* words, pid_t parent, int input, int messages) {
  for (int number = 1; number < NSIG; ++number) static_cast<void>(std::signal(number, SIG_DFL));
  sigset_t none;
  sigemptyset(&none);
  if (prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && getppid() == parent && setsid() >= 0 &&
      dup2(input, STDIN_FILENO) >= 0 && dup2(messages, STDOUT_FILENO) >= 0 &&
      dup2(messages, STDERR_FILENO) >= 0 && close_range(STDERR_FILENO + 1, ~0U, 0) == 0 &&
      sigprocmask(SIG_SETMASK, &none, nullptr) == 0) {
    execv(words[0], words);
  }
  _exit(125);
}

// fork() would copy the page tables, and make every thread fault on each page that it next writes.
// posix_spawn() cannot set a parent-death signal.
pid_t spawn_runtime(char* const* words, int input, int messages) {
  const pid_t parent = getpid();
  // NOLINTBEGIN(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  const pid_t child = vfork();
  if (child == 0) become_runtime(words, parent, input, messages);
  // NOLINTEND(*.insecureAPI.vfork,*.Vfork,bugprone-unsafe-functions)
  return child;
}

}  // namespace

Result<RuntimeProcess> start_runtime(const std::string& program, const GatewayConfig& config,
                                     const JobRecord& record) {
  const JobFolder folder(config, record.id);
  TRY(write_job_record(folder, record));
  const std::vector<std::string> words{program,
                                       "run",
                                       kept_bundle_path(config, record.bundle_digest),
                                       folder.request(),
                                       "--quiet",
                                       "--home",
                                       config.home,
                                       "--out",
                                       folder.out(),
                                       "--receipt",
                                       folder.receipt(),
                                       "--stdout",
                                       folder.standard_output(),
                                       "--stderr",
                                       folder.standard_error()};
  const std::vector<char*> pointers = as_argument_vector(words);
  const Fd input = TRY(open_file("/dev/null", O_RDONLY));
  RuntimeProcess process{.messages = Fd(memfd_create("policyrun", MFD_CLOEXEC))};
  if (!process.messages) return fail_errno("cannot make a file in memory");
  process.id = spawn_runtime(pointers.data(), input.get(), process.messages.get());
  if (process.id < 0) return fail_errno("cannot start policyrun");
  // Without a descriptor it could not be cancelled, so it may not go on.
  process.descriptor = open_process(process.id).value_or(Fd());
  if (!process.descriptor) kill(process.id, SIGTERM);
  return process;
}

std::string wait_for_runtime(const RuntimeProcess& process) {
  TEMP_FAILURE_RETRY(waitpid(process.id, nullptr, 0));
  constexpr off_t kept = 500;
  const int messages = process.messages.get();
  lseek(messages, std::max<off_t>(lseek(messages, 0, SEEK_END) - kept, 0), SEEK_SET);
  return std::string(trim(read_all(messages, {kept}).value_or("")));
}

void reconcile_home(const std::string& program, const GatewayConfig& config) {
  const auto done = run_program({program, "reconcile", "--home", config.home}, "", seconds(120));
  if (!done) print_error("policygate", done.error().message);
}

Ending ending_of(const GatewayConfig& config, const std::string& id, Interruption interruption,
                 const std::string& messages) {
  const auto receipt = read_job_receipt(JobFolder(config, id));
  const std::string detail = receipt ? receipt->termination.detail : messages;
  const EndReason reason = receipt ? receipt->termination.reason : EndReason::uncertain;
  const bool has_started = was_started(config, id);
  // After a crash, the old runtime may still be on its way to starting the job.
  if (!has_started && interruption != Interruption::crash) {
    if (interruption == Interruption::shutdown) return {JobState::queued};
    if (interruption == Interruption::cancel) return {JobState::cancelled, "it never started"};
    return {JobState::rejected, "the host did not start it: " + detail};
  }
  if (!receipt) {
    return {JobState::uncertain,
            fmt::format("it was interrupted, may have had effects, and will not be run again{}{}",
                        detail.empty() ? "" : ": ", detail),
            false, true};
  }
  const bool was_cut_short = reason == EndReason::stopped || reason == EndReason::refused;
  if (was_cut_short && interruption == Interruption::cancel) {
    return {JobState::cancelled, "it was stopped while it ran, and may have had effects"};
  }
  if (was_cut_short && interruption != Interruption::none) {
    return {JobState::uncertain,
            "the gateway stopped while it ran; it may have had effects, and will not be run again"};
  }
  if (reason == EndReason::refused) return {JobState::rejected, "the host refused it: " + detail};
  return {JobState::finished, "", receipt->accepted};
}

}  // namespace policyc
