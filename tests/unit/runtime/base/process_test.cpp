#include "runtime/base/process.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <thread>

#include "tests/unit/support.h"

namespace policyc {
namespace {

// What a shell script printed.
std::string printed_by(const std::string& script, ProcessSpec spec = {}) {
  const Fd output = must(memory_file());
  spec.command = {"sh", "-c", script};
  spec.output = output.get();
  must(must(start_process(spec)).wait());
  return must(read_file(descriptor_path(output.get()), kibibytes(4)));
}

TEST_CASE("a program's failure comes with its words") {
  CHECK(
      run_program({"/bin/sh", "-c", "test \"$(cat)\" = given"}, "given", seconds(60)).has_value());
  CHECK(error_of(run_program({"/bin/sh", "-c", "echo no >&2; exit 1"}, "", seconds(60))) ==
        "/bin/sh failed: no");
  CHECK(error_of(run_program({"/bin/sleep", "60"}, "", Duration(20))).contains("did not finish"));
}

TEST_CASE("a child gets its input, folder and environment") {
  const Fd input = must(memory_file("given"));
  CHECK(printed_by(R"(read word; echo "$word $(pwd) $A ${HOME-none}")",
                   {.environment = std::vector<std::string>{"A=b"},
                    .folder = "/dev",
                    .input = input.get()}) == "given /dev b none\n");
}

TEST_CASE("a child inherits descriptors unless they are to be closed") {
  const Fd inherited(dup(must(memory_file()).get()));
  const std::string script = fmt::format("test -e /proc/self/fd/{} && echo open", inherited.get());
  CHECK(printed_by(script) == "open\n");
  CHECK(printed_by(script, {.closes_other_descriptors = true}).empty());
}

TEST_CASE("only a child in our group ignores the signals that we do") {
  const auto before = std::signal(SIGUSR1, SIG_IGN);
  const std::string script = "kill -USR1 $$; echo alive";
  CHECK(printed_by(script) == "alive\n");
  CHECK(printed_by(script, {.group = ProcessGroup::new_group}).empty());
  CHECK(printed_by(script, {.group = ProcessGroup::new_session}).empty());
  CHECK((std::signal(SIGUSR1, before) == SIG_IGN));
}

TEST_CASE("a child's end is reported") {
  CHECK(must(must(start_process({{"sh", "-c", "exit 3"}})).wait()).code == 3);
  const ChildProcess child =
      must(start_process({.command = {"sleep", "60"}, .group = ProcessGroup::new_session}));
  CHECK(getsid(child.id()) == child.id());
  CHECK(!wait_readable(child.pidfd(), Duration::zero()));
  must(send_signal(child.pidfd(), SIGTERM));
  CHECK(must(child.wait()).signal == SIGTERM);
}

TEST_CASE("the parent-death signal comes when the starting thread ends") {
  Result<ChildProcess> child = fail("not started");
  std::thread([&] {
    child = start_process({.command = {"sleep", "60"}, .parent_death_signal = SIGKILL});
  }).join();
  CHECK(must(must(std::move(child)).wait()).signal == SIGKILL);
}

TEST_CASE("a program that cannot run is an error, and no shell is tried") {
  CHECK(error_of(start_process({{"policyc-no-such-program"}})) ==
        "cannot start policyc-no-such-program: No such file or directory");
  TemporaryFolder folder;
  const std::string script = folder.write("script", "exit 0\n");
  CHECK(error_of(start_process({{script}})).ends_with("Permission denied"));
  REQUIRE(chmod(script.c_str(), 0755) == 0);
  CHECK(error_of(start_process({{script}})).ends_with("Exec format error"));
  CHECK(!start_process({.command = {"true"}, .folder = folder.path() + "/missing"}));
}

}  // namespace
}  // namespace policyc
