#include "runtime/sandbox/guest/protocol.h"

#include <doctest/doctest.h>

#include <cerrno>

namespace policyc::sandbox {
namespace {

std::pair<GuestChannel, GuestChannel> channel_pair() { return GuestChannel::make_pair().value(); }

TEST_CASE("a task arrives whole, however many messages it takes") {
  const GuestTask sent{.program = "/usr/bin/env",
                       .arguments = {"env", "", std::string(3 * message_text_limit, 'x')},
                       .environment = {"A=1"},
                       .workdir = "/tmp",
                       .limits = {.open_files = 16, .time = seconds(5)},
                       .filter = {.loaded = {{6, 0, 0, 1}},
                                  .answers = {{6, 0, 0, 0}, {6, 0, 0, 1}},
                                  .refusals = {{.kills = true}, {.error_number = EPERM}}},
                       .observes_paths = true};
  const auto [host, guest] = channel_pair();
  REQUIRE(send_task(host, encode_task(sent), {{shared_descriptor, host.descriptor()}}));
  const auto [task, descriptors] = receive_task(guest).value();
  CHECK(task.program == sent.program);
  CHECK(task.arguments == sent.arguments);
  CHECK(task.environment == sent.environment);
  CHECK(task.workdir == sent.workdir);
  CHECK((task.limits == sent.limits));
  CHECK((task.filter == sent.filter));
  CHECK(task.observes_paths);
  CHECK(descriptors.at(shared_descriptor).get() >= 0);
}

TEST_CASE("a task that is cut short is refused") {
  const std::string encoded = encode_task({.program = "/bin/true"});
  for (std::size_t length = 0; length < encoded.size(); ++length) {
    const auto [host, guest] = channel_pair();
    REQUIRE(send_task(host, encoded.substr(0, length), {}));
    CHECK_FALSE(receive_task(guest));
  }
}

TEST_CASE("a failure keeps its errno and its remedy") {
  const auto [host, guest] = channel_pair();
  guest.send_failure({.message = "no", .system_code = ENOENT, .remedy = "install it"});
  const Error error = host.receive().error();
  CHECK(error.message == "no");
  CHECK(error.system_code == ENOENT);
  CHECK(error.remedy == "install it");
}

TEST_CASE("a report that makes no sense loses the sandbox, and a second end changes nothing") {
  JobState state;
  take_report(state, {GuestSignal::ended, 1 << 8, "5"});
  take_report(state, {GuestSignal::ended, 0, "1"});
  CHECK(state.first_end.value_or(ProcessEnd{}).code == 1);
  CHECK_FALSE(state.is_over());
  take_report(state, {GuestSignal::started});
  CHECK(state.is_lost);
}

}  // namespace
}  // namespace policyc::sandbox
