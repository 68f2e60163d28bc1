#include "runtime/client/policyrun.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <string_view>
#include <tuple>
#include <vector>

#include "runtime/base/packet.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/runner/link/runner_link.h"

namespace policyc::client {
namespace {

constexpr Duration clean_up_patience = seconds(120);

// `store` takes a file's name and content, and gives its path.
Result<JobFiles> self_approve(Envelope bundle, Envelope request, const auto& store,
                              const PrivateKey& key = PrivateKey::generate()) {
  bundle.sign(key);
  request.sign(key);
  JobFiles files;
  files.bundle = TRY(store("bundle", encode_envelope(bundle)));
  files.request = TRY(store("request", encode_envelope(request)));
  files.self_approved_key = TRY(store("key", key.public_key().pem()));
  return files;
}

Result<std::string> store_in_memory(std::string_view /*name*/, std::string_view bytes) {
  return descriptor_path(TRY(inheritable_copy(TRY(memory_file(bytes)).get())));
}

std::vector<std::string> command_line(const std::string& program, const RunCommand& command) {
  std::vector<std::string> words{program, "run", command.job.bundle, command.job.request};
  const auto add = [&](const char* option, const std::optional<std::string>& value) {
    if (value) words.insert(words.end(), {option, *value});
  };
  add("--self-approved-key", command.job.self_approved_key);
  add("--home", command.home);
  add("--out", command.out);
  add("--receipt", command.receipt);
  add("--stdout", command.standard_output);
  add("--stderr", command.standard_error);
  add("--paths-tried", command.paths_tried);
  if (command.steps) words.emplace_back("--steps");
  if (command.quiet) words.emplace_back("--quiet");
  if (command.allow_degraded) words.emplace_back("--allow-degraded");
  return words;
}

// The error has no path, since a gateway's caller may be shown it.
Result<ChildProcess> start_policyrun(ProcessSpec spec) {
  // SIGTERM, and not SIGKILL, lets it revoke credentials and sign a receipt.
  spec.parent_death_signal = SIGTERM;
  auto child = start_process(spec);
  if (child) return child;
  errno = child.error().system_code;
  return fail_errno("cannot start policyrun");
}

Result<Runner> start_detached(std::vector<std::string> words, int input) {
  Fd messages = TRY(memory_file());
  ChildProcess child = TRY(start_policyrun({.command = std::move(words),
                                            .input = input,
                                            .output = messages.get(),
                                            .errors = messages.get(),
                                            .closes_other_descriptors = true,
                                            .group = ProcessGroup::new_session}));
  return Runner(std::move(child), std::move(messages));
}

std::string printed_to(const Fd& messages) {
  lseek(messages.get(), 0, SEEK_SET);
  return read_all(messages.get(), mebibytes(16)).value_or("");
}

std::string last_message(std::string_view printed) {
  constexpr std::string_view opening = "policyrun: ";
  std::string_view last;
  for (const std::string_view line : split(printed, '\n')) {
    if (line.starts_with(opening)) last = line.substr(opening.size());
  }
  return shortened(trim(last), 500);
}

}  // namespace

Result<JobFiles> self_approve_in_memory(Envelope bundle, Envelope request) {
  return self_approve(std::move(bundle), std::move(request), store_in_memory);
}

Result<JobFiles> self_approve_in_folder(Envelope bundle, Envelope request,
                                        const std::string& folder) {
  const auto store = [&](std::string_view name, std::string_view bytes) -> Result<std::string> {
    std::string path = join_path(folder, name);
    TRY(replace_file(path, bytes));
    return path;
  };
  return self_approve(std::move(bundle), std::move(request), store);
}

Result<JobFiles> self_approve_with(const PrivateKey& key, Envelope bundle, Envelope request) {
  const auto store = [](std::string_view name, std::string_view bytes) -> Result<std::string> {
    return join_path(TRY(real_path("/proc/self/fd")), base_name(TRY(store_in_memory(name, bytes))));
  };
  return self_approve(std::move(bundle), std::move(request), store, key);
}

Result<std::pair<ExitStatus, std::string>> Runner::finish() {
  const ExitStatus status = TRY(child_.value().wait());
  return std::pair{status, printed_to(messages_)};
}

void Runner::ask_to_stop() const {
  // A suspended runner would never see the first.
  for (const int signal : {SIGTERM, SIGCONT}) std::ignore = send_signal(pidfd(), signal);
}

void Runner::kill() const { std::ignore = send_signal(pidfd(), SIGKILL); }

// Every run first cleans up after other jobs and reports on them, and that is not for this job's
// owner to read. Only a run that exits with a failure is sure to end on a line about its own job,
// so nothing that any other run printed is given out.
std::optional<std::string> Runner::reap() {
  if (!child_) return std::nullopt;
  const Result<ExitStatus> status = child_->wait();
  if (!status) return status.error().message;
  if (status->signal) {
    const char* name = sigabbrev_np(*status->signal);
    return fmt::format("policyrun was killed by {}",
                       name != nullptr ? fmt::format("SIG{}", name) : "a signal");
  }
  std::string said = *status->code == 0 ? "" : last_message(printed_to(messages_));
  return said.empty() ? fmt::format("policyrun exited with {}", *status->code) : said;
}

Result<Policyrun> Policyrun::find() {
  return Policyrun(join_path(TRY(program_folder()), "policyrun"));
}

Result<> Policyrun::check_runnable() const {
  if (access(path_.c_str(), X_OK) != 0) return fail_errno("cannot run {}", path_);
  return {};
}

Failure Policyrun::replace_this_process(const RunCommand& command) const {
  const std::vector<std::string> words = command_line("policyrun", command);
  execv(path_.c_str(), as_argument_vector(words).data());
  return fail_errno("cannot start {}, which must be installed beside policyc", path_);
}

Result<Receipt> Policyrun::run_in_foreground(const RunCommand& command) const {
  if (!command.receipt) broken_invariant("a run in the foreground needs a file for its receipt");
  if (!path_exists(path_)) return fail("{} must be installed beside policyc", path_);
  const Fd messages = TRY(memory_file());
  const ChildProcess child =
      TRY(start_policyrun({.command = command_line(path_, command), .errors = messages.get()}));
  // It is in our process group, so it gets Ctrl-C itself.
  const auto before = std::signal(SIGINT, SIG_IGN);
  std::ignore = child.wait();
  static_cast<void>(std::signal(SIGINT, before));

  const auto envelope = read_envelope(*command.receipt, receipt_payload_type);
  if (!envelope) return fail("the job left no receipt: {}", trim(printed_to(messages)));
  return parse_statement(TRY(parse_json(envelope->payload)));
}

Result<Runner> Policyrun::start_in_background(const RunCommand& command) const {
  const Fd input = TRY(open_file("/dev/null", O_RDONLY));
  return start_detached(command_line(path_, command), command.steps.value_or(input.get()));
}

Result<WaitingRunner> Policyrun::start_waiting(const PrepareCommand& command) const {
  std::vector<std::string> words{path_, "prepare", command.bundle, "--home", command.home};
  if (command.is_session) words.emplace_back("--steps");
  if (!command.likely_program.empty())
    words.insert(words.end(), {"--program", command.likely_program});
  auto [ours, theirs] = TRY(make_packet_sockets());
  return WaitingRunner{TRY(start_detached(std::move(words), theirs.get())), std::move(ours)};
}

std::string Policyrun::version() const { return file_version(AT_FDCWD, path_); }

Result<> WaitingRunner::order(const RunCommand& command) const {
  return runner::send_order(link.get(),
                            {command.job.request, command.out, command.receipt,
                             command.standard_output, command.standard_error},
                            command.steps.value_or(-1));
}

Result<> Policyrun::stop(const std::string& home, const std::string& job_id) const {
  return run_program({path_, "stop", job_id, "--home", home}, "", clean_up_patience);
}

Result<> Policyrun::reconcile(const std::string& home) const {
  return run_program({path_, "reconcile", "--home", home}, "", clean_up_patience);
}

}  // namespace policyc::client
