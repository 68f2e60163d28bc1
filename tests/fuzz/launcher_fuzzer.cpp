#include "runtime/base/packet.h"
#include "runtime/base/text.h"
#include "runtime/sandbox/guest/protocol.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {
namespace {

using namespace sandbox;

void require_nothing_withdrawn(const JobState& before, const JobState& after) {
  if (const std::optional<ProcessEnd>& end = before.first_end) {
    require(after.first_end && after.first_end->code == end->code &&
                after.first_end->signalled == end->signalled,
            "the first process ends once");
  }
  require(after.was_killed_for_call >= before.was_killed_for_call &&
              after.is_lost >= before.is_lost &&
              after.survivors.is_incomplete >= before.survivors.is_incomplete,
          "no message takes back bad news");
}

void require_bounded(const JobState& state, std::uint64_t survivors) {
  require(state.survivors.commands.size() <= listed_survivor_limit + 1 &&
              state.survivors.open_outputs.size() <= listed_open_output_limit,
          "what is kept is bounded");
  for (const auto& [command, count] : state.survivors.commands) {
    require(command.size() < 256 && printable(command) == command, "a command is safe to show");
    survivors -= count;
  }
  require(survivors == 0, "every survivor is counted");
  if (!state.first_end) return;
  require(state.first_end->code >= 0 && state.first_end->code <= 255 &&
              state.first_end->elapsed >= Duration::zero(),
          "an end has a real status and time");
}

}  // namespace

// Each line of the input is a packet from a process 1 that the job has taken over.
void fuzz(std::string_view input) {
  const auto [launcher, supervisor] = required(GuestChannel::make_pair(), "there is a channel");
  JobState state;
  std::uint64_t survivors = 0;
  for (const std::string_view packet : split(input, '\n')) {
    if (packet.empty()) continue;
    required(send_packet(launcher.descriptor(), packet), "a packet can be sent");
    const Result<GuestMessage> message = supervisor.receive();
    if (!message) continue;

    // Under gVisor it is passed on.
    required(launcher.send(message->kind, message->value, message->text), "it can be passed on");
    const GuestMessage again = required(supervisor.expect(message->kind), "it keeps its signal");
    require(again.value == message->value && again.text == message->text, "it keeps its content");

    const JobState before{.first_end = state.first_end,
                          .was_killed_for_call = state.was_killed_for_call,
                          .survivors = {.is_incomplete = state.survivors.is_incomplete},
                          .is_lost = state.is_lost};
    take_report(state, again);
    require_nothing_withdrawn(before, state);
    if (again.kind == GuestSignal::survivor) ++survivors;
    if (again.kind != GuestSignal::open_output) continue;
    require(state.survivors.open_outputs.contains(again.text) || state.survivors.is_incomplete,
            "no open output is forgotten");
  }
  require_bounded(state, survivors);
}

}  // namespace policyc
