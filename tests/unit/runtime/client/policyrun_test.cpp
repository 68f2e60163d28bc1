#include "runtime/client/policyrun.h"

#include <string>
#include <utility>

#include "tests/unit/support.h"

namespace policyc::client {
namespace {

// A shell script stands in for policyrun.
Runner runner_of(const std::string& script) {
  Fd messages = must(memory_file());
  ChildProcess child = must(start_process({.command = {"/bin/sh", "-c", script},
                                           .errors = messages.get(),
                                           .group = ProcessGroup::new_session}));
  return {std::move(child), std::move(messages)};
}

TEST_CASE("a self-approved job is signed by the key beside it") {
  const TemporaryFolder folder;
  const JobFiles files =
      must(self_approve_in_folder({std::string(bundle_payload_type), "{}"},
                                  {std::string(request_payload_type), "[]"}, folder.path()));
  const PublicKey key = must(read_public_key(files.self_approved_key.value()));
  CHECK(must(read_envelope(files.bundle, bundle_payload_type)).is_signed_by(key));
  CHECK(must(read_envelope(files.request, request_payload_type)).is_signed_by(key));
}

TEST_CASE("what a runner says of other jobs is never given out") {
  const std::string others = "echo 'policyrun: about another job' >&2; ";
  CHECK(runner_of(others + "echo 'policyrun: refused' >&2; echo more >&2; exit 125").reap() ==
        "refused");
  CHECK(runner_of(others + "exit 0").reap() == "policyrun exited with 0");
  CHECK(runner_of(others + "kill -KILL $$").reap() == "policyrun was killed by SIGKILL");
  CHECK(runner_of("exit 3").reap() == "policyrun exited with 3");
}

TEST_CASE("a runner is stopped through its pidfd") {
  Runner own = runner_of("exec sleep 60");
  own.ask_to_stop();
  CHECK(own.reap() == "policyrun was killed by SIGTERM");

  const ChildProcess child = must(start_process({.command = {"sleep", "60"}}));
  Runner adopted(must(open_process(child.id())));
  adopted.kill();
  CHECK(must(child.wait()).signal == 9);
  CHECK(!adopted.reap());
}

}  // namespace
}  // namespace policyc::client
