#include "runtime/gateway/core/runtime_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runtime/base/process.h"
#include "runtime/base/text.h"

namespace policyc::gateway {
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

// Every run first reconciles, and what it says of other jobs is not for this job's caller.
std::string last_message(const Fd& messages) {
  constexpr std::string_view opening = "policyrun: ";
  lseek(messages.get(), 0, SEEK_SET);
  const std::string text = read_all(messages.get(), mebibytes(16)).value_or("");
  std::string_view last;
  for (std::string_view line : split(text, '\n')) {
    if (!line.starts_with(opening)) continue;
    line.remove_prefix(opening.size());
    if (!line.starts_with("reconciled ") && !line.starts_with("not reconciled ")) last = line;
  }
  return shortened(trim(last), 500);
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
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(process.id, &status, 0));
  if (WIFSIGNALED(status)) {
    const char* name = sigabbrev_np(WTERMSIG(status));
    return fmt::format("policyrun was killed by {}",
                       name != nullptr ? fmt::format("SIG{}", name) : "a signal");
  }
  std::string said = last_message(process.messages);
  return said.empty() ? fmt::format("policyrun exited with {}", WEXITSTATUS(status)) : said;
}

std::vector<evidence::ObservedJob> observe_attempts(const GatewayConfig& config, const std::string& id) {
  std::vector<evidence::ObservedJob> attempts = evidence::observe_running(config.home);
  std::erase_if(attempts,
                [&](const evidence::ObservedJob& other) { return other.job.admitted.job_id != id; });
  return attempts;
}

Fd find_runtime(const GatewayConfig& config, const std::string& id) {
  const auto find = [&]() -> std::optional<pid_t> {
    for (const auto& [job, lock_holder] : observe_attempts(config, id)) {
      if (lock_holder == job.process) return lock_holder;
    }
    return std::nullopt;
  };
  const auto runtime = find();
  if (!runtime) return {};
  Fd process = open_process(*runtime).value_or(Fd());
  // Its number may have been reused before it was opened.
  return find() == runtime ? std::move(process) : Fd();
}

// `stop` sees to every running file that was abandoned, and reads only the log's end. `reconcile`
// reads it all, which is needed only where a power cut took that file.
Result<> reconcile_job(const std::string& program, const GatewayConfig& config,
                       const std::string& id) {
  constexpr Duration patience = seconds(120);
  if (observe_attempts(config, id).empty())
    return run_program({program, "reconcile", "--home", config.home}, "", patience);
  return run_program({program, "stop", id, "--home", config.home}, "", patience);
}

}  // namespace policyc::gateway
