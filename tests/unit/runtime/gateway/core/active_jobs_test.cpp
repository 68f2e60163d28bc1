#include "runtime/gateway/core/active_jobs.h"

#include <cerrno>
#include <string>

#include "tests/unit/support.h"

namespace policyc::gateway {
namespace {

struct Fixture {
  GatewayConfig config{.callers = {{.name = "one", .concurrency = 1}, {.name = "two"}},
                       .concurrency = 2,
                       .queue = 2};
  ActiveJobs active{std::shared_ptr<const GatewayConfig>(std::shared_ptr<void>(), &config)};

  std::expected<JobHandle, Reply> reserve(const std::string& id, const std::string& caller) {
    return active.reserve(*config.caller_named(caller), {.id = id, .caller = caller});
  }
  void publish(const JobHandle& job, JobState state) {
    JobRecord record = active.record_of(job);
    record.state = state;
    active.publish(job, record);
  }
  JobHandle enqueue(const std::string& id, const std::string& caller) {
    JobHandle job = reserve(id, caller).value();
    publish(job, JobState::queued);
    return job;
  }
};

TEST_CASE_FIXTURE(Fixture, "turns go by arrival, past a caller that is at its own limit") {
  const JobHandle first = enqueue("a", "one");
  const JobHandle held_back = enqueue("b", "one");
  const JobHandle other = enqueue("c", "two");
  const JobHandle last = enqueue("d", "two");
  CHECK((active.take_next() == first));
  CHECK((active.take_next() == other));
  CHECK(!active.take_next());
  publish(first, JobState::cancelled);
  CHECK((active.take_next() == held_back));
  publish(last, JobState::expired);
  publish(other, JobState::rejected);
  CHECK(!active.take_next());
}

TEST_CASE_FIXTURE(Fixture, "a job whose end is being written loses its turn") {
  const JobHandle ending = enqueue("a", "two");
  const JobHandle next = enqueue("b", "two");
  active.leave_queue(ending);
  CHECK((active.take_next() == next));
  CHECK(!active.take_next());
  publish(ending, JobState::cancelled);
  CHECK(!active.find("a"));
}

TEST_CASE_FIXTURE(Fixture, "a job that is still being frozen has a place but no turn") {
  const JobHandle first = reserve("a", "two").value();
  for (const char* id : {"b", "c", "d"}) REQUIRE(reserve(id, "two").has_value());
  CHECK(!active.take_next());
  CHECK(active.unstarted().empty());
  CHECK(reserve("e", "two").error().outcome == Outcome::busy);
  active.withdraw(first);
  CHECK(reserve("e", "two").has_value());
}

TEST_CASE_FIXTURE(Fixture, "stopping interrupts whoever has a slot, and keeps a cancel") {
  const JobHandle cancelled = enqueue("a", "two");
  const JobHandle starting = enqueue("b", "two");
  const JobHandle queued = enqueue("c", "two");
  publish(active.take_next(), JobState::running);
  REQUIRE((active.take_next() == starting));
  active.interrupt(cancelled, Interruption::cancel);
  active.stop();
  publish(starting, JobState::running);
  CHECK(active.interruption_of(cancelled) == Interruption::cancel);
  CHECK(active.interruption_of(starting) == Interruption::shutdown);
  publish(cancelled, JobState::cancelled);
  CHECK(!active.take_next());
  CHECK(active.await(queued, longest_wait).state == JobState::queued);
}

TEST_CASE("an error's kind alone decides whose fault a refusal is") {
  CHECK(outcome_of({.message = "", .kind = ErrorKind::invalid_proposal}) == Outcome::invalid);
  CHECK(outcome_of({.message = "", .kind = ErrorKind::forbidden}) == Outcome::forbidden);
  CHECK(outcome_of({.message = "", .kind = ErrorKind::too_large}) == Outcome::too_large);
  for (const int code : {0, EXDEV, EFBIG})
    CHECK(outcome_of({.message = "too large", .system_code = code}) == Outcome::failed);
}

}  // namespace
}  // namespace policyc::gateway
