#include "runtime/gateway/core/runners.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include <set>
#include "runtime/evidence/journal.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/runner/link/runner_link.h"

namespace policyc::gateway {
namespace {

// Their tasks are short, and more threads only guard against one that meets a slow disk.
constexpr std::size_t worker_count = 4;
// What a runner that was told to stop may take beyond its job's `grace`.
constexpr Duration time_to_conclude = seconds(10);
constexpr Duration longest_sleep = std::chrono::hours(1);

client::RunCommand command_for(const GatewayConfig& config, const JobRecord& record) {
  const JobFolder folder = config.state.job(record.id);
  return {.job = {.bundle = config.state.bundle(record.bundle_digest), .request = folder.request()},
          .home = config.home.path(),
          .out = folder.out(),
          .receipt = folder.receipt(),
          .standard_output = folder.standard_output(),
          .standard_error = folder.standard_error(),
          .quiet = true};
}

std::vector<Stock> stock_for(const Offers& offers) {
  const GatewayConfig& config = offers.config;
  std::vector<Stock> wanted;
  std::set<Digest> seen;
  for (const Caller& caller : config.callers) {
    for (const std::string& name : caller.policies) {
      const auto offer = offers.by_name.find(name);
      if (offer == offers.by_name.end() || !seen.insert(offer->second.digest).second) continue;
      const std::string bundle = config.state.bundle(offer->second.digest);
      wanted.push_back({{bundle, config.home.path()}, config.prepared_jobs});
      if (offer->second.bundle.session)
        wanted.push_back({{bundle, config.home.path(), true}, config.prepared_sessions});
    }
  }
  return wanted;
}

}  // namespace

void ThreadPool::start(std::size_t threads) {
  while (threads_.size() < threads) threads_.emplace_back([this] { work(); });
}

void ThreadPool::post(std::function<void()> task) {
  const std::scoped_lock lock(mutex_);
  tasks_.push_back(std::move(task));
  changed_.notify_one();
}

void ThreadPool::work() {
  while (true) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return is_closed_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

void ThreadPool::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
    changed_.notify_all();
  }
  for (std::thread& thread : std::exchange(threads_, {})) thread.join();
}

struct Runners::Run {
  JobHandle job;
  JobRecord record;
  bool is_taken_over = false;
  std::string last_message = "the gateway was killed";  // until our own runner has left one
  Interruption interruption = Interruption::crash;      // as it stood when the runner ended
  bool has_warned = false;

  std::optional<client::Runner> runner{};
  Fd link{};                         // to a runner from the pool
  std::optional<Instant> kill_at{};  // once it has been told to stop
};

Runners::Runners(const Offers& offers, client::Policyrun policyrun, ActiveJobs& active,
                 LiveSessions& sessions, Wakeups wakeups, EndHandler on_end)
    : offers_(offers),
      policyrun_(std::move(policyrun)),
      active_(active),
      sessions_(sessions),
      wakeup_(std::move(wakeups.loop)),
      on_end_(std::move(on_end)),
      pool_(policyrun_, stock_for(offers), std::move(wakeups.pool)) {}

void Runners::start() {
  loop_ = std::thread([this] { loop(); });
  workers_.start(worker_count);
  reconciler_.start(1);
  pool_.start();
}

void Runners::close() {
  {
    const std::scoped_lock lock(mutex_);
    is_closed_ = true;
  }
  eventfd_write(wakeup_.get(), 1);
  if (loop_.joinable()) loop_.join();
  workers_.close();
  reconciler_.close();
  pool_.close();
}

void Runners::run(const JobHandle& job) {
  const auto run = std::make_shared<Run>(Run{job, active_.record_of(job)});
  workers_.post([this, run] { launch(run); });
}

void Runners::take_over(const JobHandle& job) {
  const auto run = std::make_shared<Run>(Run{job, active_.record_of(job), true});
  workers_.post([this, run] { find_runner_of(run); });
}

void Runners::notice_interruptions() const { eventfd_write(wakeup_.get(), 1); }

Result<client::Runner> Runners::start_runner(Run& run) {
  const JobRecord& record = run.record;
  client::RunCommand command = command_for(offers_.config, record);
  Fd steps;
  if (record.is_session) {
    auto [ours, theirs] = TRY(client::make_session_sockets());
    steps = std::move(theirs);
    command.steps = steps.get();
    sessions_.add(record.id, std::make_shared<LiveSession>(std::move(ours), offers_.key));
  }
  auto prepared = pool_.take(command, record.program);
  if (!prepared) return policyrun_.start_in_background(command);
  run.link = std::move(prepared->link);
  return std::move(prepared->runner);
}

void Runners::launch(const RunPointer& run) {
  auto runner = start_runner(*run);
  if (runner) return watch(run, std::move(*runner));
  // A runner that could not be watched was killed, and may have used the approval by then.
  run->last_message = runner.error().message;
  run->interruption = active_.interruption_of(run->job);
  conclude(run);
}

void Runners::find_runner_of(const RunPointer& run) {
  auto runner = find_runner(offers_.config.home, run->record.id);
  if (!runner) return conclude(run);
  watch(run, std::move(*runner));
}

void Runners::watch(const RunPointer& run, client::Runner runner) {
  run->runner = std::move(runner);
  const std::scoped_lock lock(mutex_);
  arrivals_.push_back(run);
  eventfd_write(wakeup_.get(), 1);
}

void Runners::conclude(const RunPointer& run) {
  if (run->runner) run->last_message = run->runner->reap().value_or(run->last_message);
  sessions_.remove(run->record.id);
  while (const auto news = run->link ? runner::receive_news(run->link.get()) : std::nullopt) {
    if (news == runner::News::used) ++prepared_used_;
  }
  run->link.reset();
  pool_.restock_soon();
  run->runner.reset();
  run->kill_at.reset();
  const auto end = end_from_receipt_copy(offers_, run->record, interruption_of(*run));
  if (end) return on_end_(run->job, *end);
  reconciler_.post([this, run, since = monotonic_time()] { reconcile(run, since); });
}

// A shutdown that came after the runner had ended is not why it ended. A cancel still counts.
Interruption Runners::interruption_of(const Run& run) {
  const bool is_cancelled = active_.interruption_of(run.job) == Interruption::cancel;
  return is_cancelled ? Interruption::cancel : run.interruption;
}

// A job has no answer while any process could still add to its evidence.
void Runners::reconcile(const RunPointer& run, Instant since) {
  const bool is_last_look = active_.is_stopping();
  const auto end = end_from_evidence(offers_, policyrun_, run->record, interruption_of(*run),
                                     run->last_message, since);
  if (end) return on_end_(run->job, *end);
  if (const auto journals = evidence::observe_running(offers_.config.home);
      !journals && !std::exchange(run->has_warned, true)) {
    warn(fmt::format("job {} counts as running until the home's running jobs can be listed: {}",
                     run->record.id, journals.error().text()));
  }
  if (is_last_look) return active_.abandon(run->job);
  workers_.post([this, run] { run->is_taken_over ? find_runner_of(run) : conclude(run); });
}

void Runners::loop() {
  std::list<RunPointer> watched;
  while (true) {
    {
      const std::scoped_lock lock(mutex_);
      if (is_closed_) return;
      watched.splice(watched.end(), arrivals_);
    }
    Duration sleep = longest_sleep;
    std::vector<pollfd> wanted;
    for (const RunPointer& run : watched) {
      if (const auto deadline = stop_if_interrupted(*run))
        sleep = std::min(sleep, time_until(*deadline));
      wanted.push_back({.fd = run->runner->pidfd(), .events = POLLIN});
    }
    wanted.push_back({.fd = wakeup_.get(), .events = POLLIN});
    poll(wanted.data(), wanted.size(), static_cast<int>(sleep.count()));
    eventfd_t ignored = 0;
    eventfd_read(wakeup_.get(), &ignored);

    auto polled = wanted.begin();
    for (auto next = watched.begin(); next != watched.end(); ++polled) {
      const auto place = next++;
      if (polled->revents == 0) continue;
      (*place)->interruption = active_.interruption_of((*place)->job);
      workers_.post([this, run = std::move(*place)] { conclude(run); });
      watched.erase(place);
    }
  }
}

// A runner that is told to stop, and does not, is killed. Gives the time for that, until it comes.
std::optional<Instant> Runners::stop_if_interrupted(Run& run) {
  if (!run.kill_at) {
    if (active_.interruption_of(run.job) == Interruption::none) return std::nullopt;
    run.runner->ask_to_stop();
    const auto offer = offers_.by_name.find(run.record.policy);
    const Duration grace =
        offer == offers_.by_name.end() ? Duration{} : offer->second.bundle.limits.grace;
    run.kill_at = monotonic_time() + grace + time_to_conclude;
  }
  if (monotonic_time() < *run.kill_at) return run.kill_at;
  run.runner->kill();
  return std::nullopt;
}

}  // namespace policyc::gateway
