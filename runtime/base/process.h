// Other processes, and waiting for them.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "runtime/base/file.h"

namespace policyc {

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
