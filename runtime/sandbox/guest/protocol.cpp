#include "runtime/sandbox/guest/protocol.h"

#include <sys/wait.h>

#include <algorithm>

#include "runtime/base/parts.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr std::size_t command_length_limit = 200;

Failure other_build() { return fail("the sandbox's first process is from another build"); }

Result<std::vector<std::string>> parts_of(std::string_view bytes) {
  auto parts = split_parts(bytes);
  if (!parts) return other_build();
  return std::move(*parts);
}

// A refusal is its errno, or this.
constexpr std::string_view killing_refusal = "kill";

std::string encode_refusals(const std::vector<Refusal>& refusals) {
  std::string bytes;
  for (const Refusal& it : refusals)
    add_part(bytes, it.kills ? std::string(killing_refusal) : std::to_string(it.error_number));
  return bytes;
}

Result<std::vector<Refusal>> decode_refusals(std::string_view bytes) {
  std::vector<Refusal> refusals;
  for (const std::string& part : TRY(parts_of(bytes))) {
    const auto number = parse_unsigned(part);
    if (!number && part != killing_refusal) return other_build();
    refusals.push_back(
        {.kills = !number, .error_number = static_cast<std::uint32_t>(number.value_or(0))});
  }
  return refusals;
}

// The bundle's reader has checked these programs already.
std::string encode_program(const BpfProgram& program) {
  return {reinterpret_cast<const char*>(program.data()), program.size() * sizeof(BpfInstruction)};
}

BpfProgram decode_program(std::string_view bytes) {
  BpfProgram program(bytes.size() / sizeof(BpfInstruction));
  bytes.copy(reinterpret_cast<char*>(program.data()), program.size() * sizeof(BpfInstruction));
  return program;
}

Result<GuestTask> decode_task(std::string_view bytes) {
  const auto parts = TRY(parts_of(bytes));
  const auto limits = parts.size() == 9 ? value_in<Limits>(parts[4]) : std::nullopt;
  if (!limits) return other_build();
  GuestTask task{.program = parts[0], .workdir = parts[3], .limits = *limits};
  task.arguments = TRY(parts_of(parts[1]));
  task.environment = TRY(parts_of(parts[2]));
  task.filter.loaded = decode_program(parts[5]);
  task.filter.answers = decode_program(parts[6]);
  task.filter.refusals = TRY(decode_refusals(parts[7]));
  task.observes_paths = !parts[8].empty();
  return task;
}

Duration elapsed_in(const GuestMessage& message) {
  const std::uint64_t elapsed = parse_unsigned(message.text).value_or(0);
  return Duration(static_cast<std::int64_t>(std::min(elapsed, largest_quantity)));
}

ProcessEnd end_in(const GuestMessage& message) {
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

void add_usage(JobState& state, std::string_view text) {
  const auto told = value_in<GuestUsage>(text);
  state.is_lost |=
      !told || std::max({told->held.bytes, told->peak.bytes, told->kills}) > largest_quantity / 2;
  if (!told || state.is_lost) return;
  GuestUsage& known = state.in_guest;
  known = {told->held, std::max(known.peak, told->peak), std::max(known.kills, told->kills),
           std::max(known.attempts_to_leave, told->attempts_to_leave)};
}

}  // namespace

std::string encode_task(const GuestTask& task) {
  return joined_parts({task.program, joined_parts(task.arguments), joined_parts(task.environment),
                       task.workdir, std::string(bytes_of(task.limits)),
                       encode_program(task.filter.loaded), encode_program(task.filter.answers),
                       encode_refusals(task.filter.refusals), task.observes_paths ? "paths" : ""});
}

Result<> send_task(const GuestChannel& channel, std::string_view encoded,
                   const std::map<int, int>& descriptors) {
  for (const auto& [number, descriptor] : descriptors)
    TRY(channel.send_descriptor(GuestSignal::descriptor, descriptor, number));
  for (; encoded.size() > message_text_limit; encoded.remove_prefix(message_text_limit))
    TRY(channel.send(GuestSignal::task, 1, encoded.substr(0, message_text_limit)));
  return channel.send(GuestSignal::task, 0, encoded);
}

Result<ReceivedTask> receive_task(const GuestChannel& channel) {
  ReceivedTask received;
  std::string encoded;
  while (true) {
    GuestMessage message = TRY(channel.receive());
    if (message.kind == GuestSignal::descriptor) {
      received.descriptors[message.value] = std::move(message.descriptor);
      continue;
    }
    if (message.kind != GuestSignal::task) return other_build();
    encoded += message.text;
    if (message.value == 0) break;
  }
  received.task = TRY(decode_task(encoded));
  return received;
}

JobClock::JobClock(const Limits& limits, const GuestMessage& start)
    : longest_life_(limits.time + limits.grace + seconds(1)), is_running_(start.value == 0) {}

void JobClock::begin() {
  started_ = monotonic_time();
  is_running_ = true;
}

bool JobClock::has_run_out() const {
  return is_running_ && monotonic_time() >= started_ + longest_life_;
}

std::string JobClock::elapsed_text() const {
  return std::to_string((monotonic_time() - started_).count());
}

void take_report(JobState& state, const GuestMessage& message) {
  Survivors& survivors = state.survivors;
  switch (message.kind) {
    case GuestSignal::processes:
      state.peak_processes =
          std::max(state.peak_processes, static_cast<std::uint64_t>(message.value));
      break;
    case GuestSignal::usage:
      add_usage(state, message.text);
      break;
    case GuestSignal::ended:
      if (!state.first_end) state.first_end = end_in(message);
      break;
    case GuestSignal::fatal_call:
      state.was_killed_for_call = true;
      if (!state.fatal_call) state.fatal_call = value_in<SyscallData>(message.text);
      break;
    case GuestSignal::survivor:
      add_survivor(survivors, message.text);
      survivors.is_incomplete |= message.value != 0;
      break;
    case GuestSignal::open_output:
      if (survivors.open_outputs.size() < listed_open_output_limit) {
        survivors.open_outputs.insert(message.text);
      } else {
        survivors.is_incomplete = true;
      }
      break;
    case GuestSignal::emptied:
      state.is_empty = true;
      state.life = elapsed_in(message);
      break;
    default:
      state.is_lost = true;
  }
}

}  // namespace policyc::sandbox
