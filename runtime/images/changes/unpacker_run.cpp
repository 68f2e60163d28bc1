#include "runtime/images/changes/unpacker_run.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "runtime/base/libexec.h"
#include "runtime/base/process.h"

namespace policyc {

Result<UnpackerAnswer> run_unpacker(int source, const std::string& draft,
                                    const std::string& reference, Size limit) {
  const std::string program = TRY(find_helper_program("unpacker"));
  const std::vector<std::string> command{program, std::to_string(limit.bytes), reference};
  const char* terminal = std::getenv("TERM");
  const std::vector<std::string> variables{fmt::format("TERM={}", terminal ? terminal : "")};
  const auto words = as_argument_vector(command);
  const auto environment = as_argument_vector(variables);

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return fail_errno("cannot make a pipe");
  Fd answer(ends[0]);
  Fd output(ends[1]);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) return fail_errno("cannot start {}", program);
  if (child == 0) {
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 && getppid() == parent &&
        dup2(source, STDIN_FILENO) >= 0 && dup2(output.get(), STDOUT_FILENO) >= 0 &&
        chdir(draft.c_str()) == 0 && close_range(3, ~0U, 0) == 0) {
      execve(program.c_str(), words.data(), environment.data());
    }
    _exit(127);
  }
  output.reset();
  auto read = read_all(answer.get(), kibibytes(4));
  if (!read) kill(child, SIGKILL);
  int status = -1;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  const std::string said = TRY(within("the unpacker's answer", std::move(read)));
  if (WIFSIGNALED(status)) return fail("the unpacker was ended by signal {}", WTERMSIG(status));
  if (status != 0) return fail("{}", said.empty() ? "cannot start " + program : said);
  const std::size_t space = said.find(' ');
  return UnpackerAnswer{TRY(parse_digest(said.substr(0, space))), said.substr(space + 1)};
}

}  // namespace policyc
