// A self-approved session of one step, whose streams are this process's own.
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "compiler/cli/commands.h"
#include "compiler/cli/common.h"
#include "compiler/cli/job_options.h"
#include "runtime/base/base64.h"
#include "runtime/base/console.h"
#include "runtime/base/outer_filter.h"
#include "runtime/base/text.h"
#include "runtime/client/policyrun.h"
#include "runtime/client/session_client.h"

namespace policyc::compiler {
namespace {

constexpr int shell_stopped_status = 124;
constexpr int shell_refused_status = 125;

// While it lives, each key goes to the job's terminal, and this one does nothing with it.
class RawTerminal {
 public:
  RawTerminal() {
    tcgetattr(STDIN_FILENO, &before_);
    termios raw = before_;
    cfmakeraw(&raw);
    tcsetattr(STDIN_FILENO, TCSANOW, &raw);
  }
  RawTerminal(const RawTerminal&) = delete;
  RawTerminal& operator=(const RawTerminal&) = delete;
  // What the job made the terminal type must not reach the user's own shell.
  ~RawTerminal() { tcsetattr(STDIN_FILENO, TCSAFLUSH, &before_); }

 private:
  termios before_{};
};

StepAction with_window(StepAction action) {
  winsize window{};
  ioctl(STDOUT_FILENO, TIOCGWINSZ, &window);
  action.rows = window.ws_row;
  action.columns = window.ws_col;
  return action;
}

// Until the input or the command ends, or `stop` is closed.
void pass_input(client::SessionClient& session, std::uint64_t step, int resized, int stop) {
  std::array<pollfd, 3> watched{
      {{STDIN_FILENO, POLLIN, 0}, {resized, POLLIN, 0}, {stop, POLLIN, 0}}};
  std::array<char, 65536> buffer{};
  for (bool has_ended = false; !has_ended;) {
    if (poll(watched.data(), watched.size(), -1) < 0) continue;
    if (watched[2].revents != 0) return;
    StepAction action{.input = step};
    const std::size_t length =
        read_some(watched[1].revents != 0 ? resized : STDIN_FILENO, buffer.data(), buffer.size())
            .value_or(0);
    if (watched[1].revents != 0) {
      action = with_window(std::move(action));
    } else {
      action.base64 = encode_base64({buffer.data(), length});
      action.ends_input = has_ended = length == 0;
    }
    const auto sent = session.step(std::move(action), {});
    if (sent) continue;
    // A command that has had only a part of its input must not take that for the whole.
    if (sent.error().kind != ErrorKind::conflict) {
      report(sent.error(), Status::unusable);
      std::ignore = session.step({.signal = step, .signal_name = "KILL"}, {});
    }
    return;
  }
}

Result<StepRecord> pass_output(client::SessionClient& session, steps::StepAnswer answer,
                               bool has_terminal) {
  const auto print = [&](int stream, const std::string& bytes) {
    return write_all(stream, !has_terminal && isatty(stream) == 1 ? printable_lines(bytes) : bytes);
  };
  while (true) {
    TRY(print(STDOUT_FILENO, answer.output));
    TRY(print(STDERR_FILENO, answer.errors));
    if (answer.dropped > 0) return fail("the command has printed all of the session's `download`");
    if (answer.record.end != StepEnd::unfinished) return answer.record;
    answer = TRY(session.wait(answer.record.number, {.ends_at_output = true}));
  }
}

Result<StepRecord> run_only_step(client::SessionClient& session, std::vector<std::string> command,
                                 bool has_terminal) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGWINCH);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  const Fd resized(has_terminal ? signalfd(-1, &signals, SFD_CLOEXEC) : -1);
  const StepAction action{.command = std::move(command),
                          .background = true,
                          .terminal = has_terminal,
                          .blocking = true};
  steps::StepAnswer first = TRY(session.step(has_terminal ? with_window(action) : action, {}));
  std::optional<RawTerminal> raw;
  if (has_terminal) raw.emplace();
  auto [stopping, stop] = TRY(client::make_session_sockets());
  const std::jthread input(pass_input, std::ref(session), first.record.number, resized.get(),
                           stop.get());
  auto ended = pass_output(session, std::move(first), has_terminal);
  stopping.reset();
  return ended;
}

int status_of(const StepRecord& step) {
  if (step.end == StepEnd::time) {
    report({"the command ran past the session's `step_time`"}, Status::unusable);
    return shell_stopped_status;
  }
  return static_cast<int>(step.signal ? 128 + *step.signal : step.exit_code.value_or(0));
}

Result<int> shell(const Arguments& arguments) {
  TRY(check_needed_calls());
  const auto compiled =
      TRY(compile_and_report(arguments.get("FILE"), {.root = chosen_root(arguments)}));
  if (!compiled) return fail("the session was not opened");
  const ProvedBundle proved = TRY(compiled->prove());
  const Envelope bundle = proved.envelope();
  Proposal proposal = TRY(read_proposal(arguments));
  proposal.command.clear();
  proposal.opens_session = true;
  const FrozenJob job =
      TRY(freeze_job(proposal, proved.bundle(), digest_of(bundle.payload), current_time()));

  const PrivateKey key = PrivateKey::generate();
  auto [ours, theirs] = TRY(client::make_session_sockets());
  client::RunCommand command{.home = arguments.find("--home"),
                             .out = arguments.find("--out"),
                             .receipt = arguments.find("--receipt"),
                             .quiet = arguments.has("--quiet"),
                             .allow_degraded = arguments.has("--allow-degraded"),
                             .steps = theirs.get()};
  command.job = TRY(client::self_approve_with(key, bundle, announce_request(job, arguments)));
  client::Runner runner = TRY(TRY(client::Policyrun::find()).start_in_background(command));
  theirs.reset();

  client::SessionClient session(std::move(ours), key);
  const bool has_terminal =
      proved.bundle().session->terminal && isatty(STDIN_FILENO) == 1 && isatty(STDOUT_FILENO) == 1;
  const auto step = run_only_step(
      session, arguments.command.empty() ? std::vector<std::string>{"bash"} : arguments.command,
      has_terminal);
  // A session that has ended by itself has its own account of why.
  const bool has_failed = !step && step.error().system_code != EPIPE;
  if (has_failed) report(step.error(), Status::unusable);
  const int own = step ? status_of(*step) : 0;
  step ? session.close(own) : runner.ask_to_stop();
  const auto [exit, printed] = TRY(runner.finish());
  print_err(printed);
  if (has_failed) return shell_refused_status;
  return own != 0 ? own : exit.code.value_or(shell_refused_status);
}

int shell_or_refuse(const Arguments& arguments) {
  const Result<int> status = shell(arguments);
  if (!status) report(status.error(), Status::unusable);
  return status.value_or(shell_refused_status);
}

}  // namespace

Command shell_command() {
  std::vector<Option> options = with_job_options(
      {{"FILE", Arity::required, "", "The policy, which has a `session` block"},
       root_option(),
       {"--out", Arity::optional, "DIR", "A new or empty folder for the accepted outputs"},
       {"--receipt", Arity::optional, "FILE", "Where to write the signed receipt"},
       {"--quiet", Arity::flag, "", "Print no notes, and no summary unless the session fails"},
       {"--allow-degraded", Arity::flag, "", "Run even if this host cannot enforce everything"}});
  std::erase_if(options, [](const Option& option) { return option.name == "--stdin"; });
  return {.name = "shell",
          .summary = "Run bash or one command in a sandbox, on this terminal or on live pipes",
          .example = "policyc shell coder.policy --input repository=. --out out",
          .options = std::move(options),
          .run = shell_or_refuse,
          .takes_command = true,
          .has_usual_command = true,
          .usage_status = shell_refused_status};
}

}  // namespace policyc::compiler
