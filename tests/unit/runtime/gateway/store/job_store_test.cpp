#include "runtime/gateway/store/job_store.h"

#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "runtime/base/file.h"
#include "tests/unit/support.h"

namespace policyc::gateway {
namespace {

using enum JobState;

struct Fixture {
  TemporaryFolder folder;
  StateFolder state{folder.path() + "/state"};
  JobStore store{state, Home(folder.path()), {.keep_jobs = 2}};

  Fixture() { REQUIRE(must(store.recover()).empty()); }

  JobRecord create(const std::string& name, JobState first) {
    JobRecord record{.id = job_id_for("host", "tenant", name),
                     .tenant = "tenant",
                     .state = first,
                     .created = current_time()};
    const auto stage = [&] { return replace_file(state.job(record.id).request(), "staged"); };
    must(store.create(store.lock(record.id), record, stage));
    return record;
  }
  Result<> advance(JobRecord& record, JobState to) {
    return store.advance(store.lock(record.id), record, {to});
  }
  [[nodiscard]] JobState on_disk(const JobRecord& record) const {
    return must(read_job_record(state.job(record.id))).state;
  }
  std::optional<JobRecord> load(const JobRecord& record) {
    return must(store.load(store.lock(record.id)));
  }
};

TEST_CASE("the table allows these changes and no others") {
  const std::map<JobState, std::set<JobState>> allowed{
      {waiting, {queued, running, rejected, expired, cancelled}},
      {queued, {running, rejected, expired, cancelled}},
      {running, {queued, finished, rejected, cancelled, uncertain}}};
  for (std::size_t first = 0; first < names_of(JobState{}).size(); ++first) {
    for (std::size_t second = 0; second < names_of(JobState{}).size(); ++second) {
      const auto from = static_cast<JobState>(first);
      const auto to = static_cast<JobState>(second);
      INFO(fmt::format("{} to {}", name_in(from), name_in(to)));
      const bool is_allowed = !has_ended(from) && allowed.at(from).contains(to);
      CHECK(find_transition(from, to).has_value() == is_allowed);
    }
  }
}

TEST_CASE("only an approval is not saved, and a cancel that the home cannot know of is synced") {
  for (const auto& [from, to, durability] : transitions) {
    const bool is_approval = from == waiting && to == queued;
    const bool is_early_cancel = from != running && to == cancelled;
    CHECK((durability == Durability::in_memory) == is_approval);
    CHECK((durability == Durability::synced) == is_early_cancel);
  }
}

TEST_CASE_FIXTURE(Fixture, "the disk follows a job from its start, and its end frees its files") {
  JobRecord job = create("a", waiting);
  must(advance(job, queued));
  CHECK((job.state == queued && on_disk(job) == waiting));
  must(advance(job, running));
  CHECK(on_disk(job) == running);
  CHECK(path_exists(state.job(job.id).request()));
  must(advance(job, finished));
  CHECK((on_disk(job) == finished && job.ended && job.number == 1));
  CHECK(!path_exists(state.job(job.id).request()));
}

TEST_CASE_FIXTURE(Fixture, "a job that cannot be staged leaves nothing") {
  JobRecord record{.id = job_id_for("host", "tenant", "a")};
  const auto stage = []() -> Result<> { return fail("too much"); };
  CHECK(error_of(store.create(store.lock(record.id), record, stage)) == "too much");
  CHECK(must(list_folder(state.jobs())).empty());
}

TEST_CASE_FIXTURE(Fixture, "a job that is pushed out is gone as soon as the newer one has ended") {
  std::vector<JobRecord> jobs{create("a", queued), create("b", queued), create("c", queued)};
  for (JobRecord& job : jobs) must(advance(job, cancelled));
  CHECK(!load(jobs[0]));
  CHECK(load(jobs[1]).has_value());
  CHECK(must(list_folder(state.jobs())).size() == 2);
}

TEST_CASE_FIXTURE(Fixture, "a surplus job that is locked is left for the next time") {
  std::vector<JobRecord> jobs{create("a", queued), create("b", queued), create("c", queued)};
  for (JobRecord& job : jobs) must(advance(job, cancelled));
  JobLock held = store.lock(jobs[0].id);
  store.drop_surplus();
  CHECK(path_exists(state.job(jobs[0].id).path));
  held.release();
  store.drop_surplus();
  CHECK(!path_exists(state.job(jobs[0].id).path));
}

TEST_CASE_FIXTURE(Fixture, "an end that the disk refuses is held until it can be saved") {
  JobRecord job = create("a", queued);
  const std::string record = state.job(job.id).record();
  must(remove_tree(record));
  must(make_folders(record, 0700));
  CHECK(!advance(job, cancelled));
  CHECK(!store.save());
  CHECK(load(job).value().state == cancelled);
  must(remove_tree(record));
  CHECK(store.save());
  CHECK(must(read_file(record, kibibytes(64))).contains("cancelled"));
}

TEST_CASE_FIXTURE(Fixture, "a damaged record is not taken for a missing one") {
  const JobRecord job = create("a", queued);
  const JobFolder files = state.job(job.id);
  for (const auto& path : {files.record(), files.spare_record()}) must(replace_file(path, "{"));
  CHECK(!store.load(store.lock(job.id)));
  CHECK(store.damaged_count() == 1);
  for (const auto& path : {files.record(), files.spare_record()}) must(replace_file(path, ""));
  CHECK(!load(job));
  CHECK(store.damaged_count() == 0);
}

TEST_CASE_FIXTURE(Fixture, "a job's lock excludes other threads from that job alone") {
  const JobLock other = store.lock("other");
  int count = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&] {
        for (int round = 0; round < 200; ++round) {
          const JobLock lock = store.lock("shared");
          const int before = count;
          std::this_thread::yield();
          count = before + 1;
        }
      });
    }
  }
  CHECK(count == 800);
}

}  // namespace
}  // namespace policyc::gateway
