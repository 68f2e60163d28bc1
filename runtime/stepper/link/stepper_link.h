// The stepper is a session's first process. It runs under the job's own filter, mounts and limits,
// so a step can do nothing that the job could not. It connects to a socket on the sandbox's
// loopback before any code of the job exists, which works alike behind every boundary.
//
// Each frame's number names a task: a process with all its descendants.
//
//   host                     stepper
//   start, input, …     →
//                       ←    output, error, results
//                       ←    ended     the task's first process has; later output is dropped
//                       ←    gone      and so have all the others
//
// The job can take the stepper over, so the host believes no more than it would of the job.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "runtime/base/frame_link.h"

namespace policyc::stepper {

inline constexpr const char* host_address = "127.0.0.1";
inline constexpr std::uint16_t host_port = 1;
inline constexpr std::size_t chunk_size = 32UL << 10;

// NOLINTNEXTLINE(performance-enum-size): any number that a hostile sender makes up must fit
enum class Signal : std::uint32_t {
  // From the host. A number is sent as text.
  start,
  input,
  end_input,
  signal,  // for the first process's group
  kill,    // every process of the task
  resize,  // rows × 65536 + columns
  credit,  // how many more bytes of output to read
  quit,
  // From the stepper.
  output,
  error,
  results,
  ended,  // with the wait status
  gone,
};

// For all but the first two, the stepper's own code is the task's process. If that fails, its exit
// status is the errno, or `unnumbered_failure`.
enum class Work : std::uint8_t {
  command,
  interpreter,  // a command that also gets descriptor 3, for its results
  write,  // arguments: a path, its flags ("x" to run it, "a" to append) and the content, for each
          // file
  edit,   // the path, the old text and the new
  read,   // the path, the offset and the length. Its results are the file's size
  list,   // the path. It prints "KIND SIZE NAME" and a NUL for each entry
  port,   // the port, the most to read, and what to send
  stat,   // the path and a depth. For each entry it prints "MODE SIZE SECONDS NANOSECONDS", its
          // path and a link's target, each with a NUL
  make_folder,  // the path. It prints as `stat` does
  move,         // the path and its new one. Likewise
  remove,       // the path
  watch,        // the path and a depth. It prints the line "ready", and then "EVENT NAME" for each
                // change,
  // with "%" and line breaks percent-encoded
};

inline constexpr int unnumbered_failure = 127;

inline constexpr std::uint64_t endless_credit = UINT64_MAX / 2;

struct TaskSpec {
  Work work = Work::command;
  std::vector<std::string> arguments{};
  std::vector<std::string> programs{};  // the first that exists is started
  std::vector<std::string> environment{};
  std::string workdir{};
  std::uint64_t terminal_size = 0;  // as for `resize`; zero for pipes
  std::uint64_t credit = endless_credit;
};

std::string encode_spec(const TaskSpec& spec);
Result<TaskSpec> decode_spec(std::string_view bytes);

inline void queue(FrameLink& link, Signal signal, std::uint32_t task, std::string_view bytes = "") {
  link.queue(std::to_underlying(signal), task, bytes);
}

// An interpreter reads a cell, and writes each result, as a letter, eight hex digits of length, and
// the bytes. Every cell ends in `done`.
enum class CellPart : char {
  code = 'c',
  code_with_variables = 'w',  // a line of JSON comes first
  text = 't',
  value = 'v',  // the text of the last expression
  html = 'h',
  markdown = 'm',
  svg = 's',
  latex = 'l',
  png = 'p',
  figure = 'f',  // a PNG that belongs to no earlier text
  error = 'e',
  done = 'd'
};
inline constexpr std::size_t cell_header_size = 9;

}  // namespace policyc::stepper
