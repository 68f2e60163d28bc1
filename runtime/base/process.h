// Starting other programs, and waiting for them.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "runtime/base/file.h"

namespace policyc {

// A child in our process group gets the terminal's signals when we do, so it also ignores and
// blocks what we do, as under `nohup`. Any other starts with every signal at its default.
enum class ProcessGroup : std::uint8_t { ours, new_group, new_session };

struct ProcessSpec {
  std::vector<std::string> command;  // a first word with no slash is looked up in PATH
  std::optional<std::vector<std::string>> environment{};  // "NAME=value"; by default, ours
  std::optional<std::string> folder{};                    // by default, ours
  // Descriptors for its standard streams; by default, ours.
  std::optional<int> input{};
  std::optional<int> output{};
  std::optional<int> errors{};
  bool closes_other_descriptors = false;  // even those that we inherited
  ProcessGroup group = ProcessGroup::ours;
  // The kernel sends it when the thread that started the child ends, even if other threads go on.
  std::optional<int> parent_death_signal{};
};

// Exactly one of the two is set.
struct ExitStatus {
  std::optional<int> code{};
  std::optional<int> signal{};
};

// Its owner must call `wait` once, or it stays a zombie.
class ChildProcess {
 public:
  ChildProcess(pid_t id, Fd pidfd) : id_(id), pidfd_(std::move(pidfd)) {}

  [[nodiscard]] pid_t id() const { return id_; }
  // For `send_signal` and `wait_readable`.
  [[nodiscard]] int pidfd() const { return pidfd_.get(); }
  // Blocks until the child has ended.
  [[nodiscard]] Result<ExitStatus> wait() const;

 private:
  pid_t id_;
  Fd pidfd_;
};

// Uses no shell, and any thread may call it. If the program cannot be run, the error is
// "cannot start PROGRAM: reason", and no child is left.
Result<ChildProcess> start_process(const ProcessSpec& spec);

// A pidfd: unlike a number, it can never come to mean another process.
Result<Fd> open_process(pid_t process);
Result<> send_signal(int process_descriptor, int signal);

// A pidfd is readable once its process has ended.
bool wait_readable(int descriptor, Duration patience);
// For what the kernel gives no notice of. Asks often at first, then less often.
bool wait_until(Duration patience, const std::function<bool()>& is_done);

// Runs a trusted program, with no shell, with `input` as its standard input. It is
// killed after `patience`. Unless it exits 0, the error holds the start of what it printed.
Result<> run_program(const std::vector<std::string>& command, std::string_view input,
                     Duration patience, const std::string& folder = ".");

// The same, and gives its standard output. Fails with system_code EFBIG beyond `limit`.
Result<std::string> capture_program(const std::vector<std::string>& command, std::string_view input,
                                    Duration patience, const std::string& folder, Size limit);

// The form that execve takes. It points into `words`.
std::vector<char*> as_argument_vector(const std::vector<std::string>& words);

}  // namespace policyc
