#include "runtime/gateway/core/runners.h"

#include <poll.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include <ranges>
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
      // A layer is mounted as the sandbox is made, and only a request names it.
      if (!std::ranges::all_of(offer->second.bundle.layers, &LayerRule::is_optional)) continue;
      const std::string bundle = config.state.bundle(offer->second.digest);
      wanted.push_back({{bundle, config.home.path()}, config.prepared_jobs});
      if (offer->second.bundle.session)
        wanted.push_back({{bundle, config.home.path(), true}, config.prepared_sessions});
    }
  }
  return wanted;
}

}  // namespace

struct Runners::Run {
  JobHandle job;
  JobRecord record;
  bool is_taken_over = false;
  std::string last_message = "the gateway was killed";  // until our own runner has left one
  Interruption interruption = Interruption::crash;      // as it stood when the runner ended
  bool has_warned = false;
  Duration grace{};

  std::optional<client::Runner> runner{};
  Fd link{};                         // to a runner from the pool
  std::optional<Instant> kill_at{};  // once it has been told to stop
};

Runners::Runners(const LiveOffers& offers, client::Policyrun policyrun, ActiveJobs& active,
                 LiveSessions& sessions, Wakeups wakeups, EndHandler on_end)
    : offers_(offers),
      policyrun_(std::move(policyrun)),
      active_(active),
      sessions_(sessions),
      wakeup_(std::move(wakeups.loop)),
      on_end_(std::move(on_end)),
      pool_(policyrun_, stock_for(*offers.now()), std::move(wakeups.pool)) {}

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
  const OffersPointer offers = offers_.now();
  if (const Offer* offer = offers->offer_of(run->record)) run->grace = offer->bundle.limits.grace;
  workers_.post([this, run] { find_runner_of(run); });
}

void Runners::notice_interruptions() const { eventfd_write(wakeup_.get(), 1); }

void Runners::notice_reload() { pool_.want(stock_for(*offers_.now())); }

Result<> Runners::check_sandboxes() {
  constexpr Duration patience = seconds(5);
  constexpr std::size_t most_tries = 3;
  if (pool_.ready_count() > 0) return {};
  const OffersPointer offers = offers_.now();
  for (const auto& [name, offer] : offers->by_name | std::views::take(most_tries)) {
    auto trial =
        TRY(policyrun_.start_waiting({offers_.state.bundle(offer.digest), offers_.home.path()}));
    const bool is_ready = wait_readable(trial.link.get(), patience) &&
                          runner::receive_news(trial.link.get()) == runner::News::ready;
    trial.runner.ask_to_stop();
    if (!wait_readable(trial.runner.pidfd(), patience)) trial.runner.kill();
    std::ignore = trial.runner.reap();
    if (is_ready) return {};
  }
  return fail("this host cannot make a sandbox now; `policyrun doctor` says why");
}

Result<client::Runner> Runners::start_runner(Run& run) {
  const JobRecord& record = run.record;
  const OffersPointer offers = offers_.now();
  client::RunCommand command = command_for(offers->config, record);
  if (const auto offer = offers->by_name.find(record.policy); offer != offers->by_name.end())
    run.grace = offer->second.bundle.limits.grace;
  Fd steps;
  if (record.is_session) {
    auto [ours, theirs] = TRY(client::make_session_sockets());
    steps = std::move(theirs);
    command.steps = steps.get();
    sessions_.add(record.id, std::make_shared<LiveSession>(std::move(ours), offers->key));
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
  auto runner = find_runner(offers_.home, run->record.id);
  if (!runner) return conclude(run);
  watch(run, std::move(*runner));
}

void Runners::watch(const RunPointer& run, client::Runner runner) {
  run->runner = std::move(runner);
  if (!run->record.is_session) ++watched_jobs_;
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
  run->runner.reset();
  run->kill_at.reset();
  const auto end = end_from_receipt_copy(*offers_.now(), run->record, interruption_of(*run));
  if (end) {
    on_end_(run->job, *end);
  } else {
    reconciler_.post([this, run, since = monotonic_time()] { reconcile(run, since); });
  }
  // Preparing saves waiting and adds work, so it is worth hurrying only while a core is free.
  if (watched_jobs_ < std::thread::hardware_concurrency()) pool_.restock_soon();
}

// A shutdown that came after the runner had ended is not why it ended. A cancel still counts.
Interruption Runners::interruption_of(const Run& run) {
  const bool is_cancelled = active_.interruption_of(run.job) == Interruption::cancel;
  return is_cancelled ? Interruption::cancel : run.interruption;
}

// A job has no answer while any process could still add to its evidence.
void Runners::reconcile(const RunPointer& run, Instant since) {
  const bool is_last_look = active_.is_stopping();
  const auto end = end_from_evidence(*offers_.now(), policyrun_, run->record, interruption_of(*run),
                                     run->last_message, since);
  if (end) return on_end_(run->job, *end);
  if (const auto journals = evidence::observe_running(offers_.home);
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
      if (!(*place)->record.is_session) --watched_jobs_;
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
    run.kill_at = monotonic_time() + run.grace + time_to_conclude;
  }
  if (monotonic_time() < *run.kill_at) return run.kill_at;
  run.runner->kill();
  return std::nullopt;
}

}  // namespace policyc::gateway
