#include "runtime/sandbox/job_state.h"

#include <sys/wait.h>

#include <algorithm>

#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr std::size_t command_length_limit = 200;

Duration elapsed_in(const Message& message) {
  const std::uint64_t elapsed = parse_unsigned(message.text).value_or(0);
  return {static_cast<std::int64_t>(std::min<std::uint64_t>(elapsed, INT64_MAX))};
}

ProcessEnd end_in(const Message& message) {
  const int status = message.value;
  return {WIFSIGNALED(status), WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status),
          elapsed_in(message)};
}

void add_survivor(Survivors& survivors, std::string_view text) {
  const std::string command = shortened(printable(text), command_length_limit);
  const bool is_listed =
      survivors.commands.size() < listed_survivor_limit || survivors.commands.contains(command);
  ++survivors.commands[is_listed ? command : "(others)"];
}

}  // namespace

Duration longest_life(const Limits& limits) {
  return {limits.time.milliseconds + limits.grace.milliseconds + 1000};
}

void JobState::take(const Message& message) {
  switch (message.signal) {
    case Signal::ended:
      if (!first_end) first_end = end_in(message);
      break;
    case Signal::fatal_call:
      was_killed_for_call = true;
      if (!fatal_call) fatal_call = value_in<SyscallData>(message.text);
      break;
    case Signal::survivor:
      add_survivor(survivors, message.text);
      survivors.is_incomplete |= message.value != 0;
      break;
    case Signal::open_output:
      if (survivors.open_outputs.size() < listed_open_output_limit) {
        survivors.open_outputs.insert(message.text);
      } else {
        survivors.is_incomplete = true;
      }
      break;
    case Signal::emptied:
      is_empty = true;
      life = elapsed_in(message);
      break;
    default:
      is_lost = true;
  }
}

}  // namespace policyc::sandbox
