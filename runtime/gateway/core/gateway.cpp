#include "runtime/gateway/core/gateway.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "runtime/base/file_lock.h"
#include "runtime/base/hasher.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/evidence/log.h"
#include "runtime/gateway/core/health.h"
#include "runtime/gateway/core/job_list.h"
#include "runtime/gateway/core/job_report.h"
#include "runtime/gateway/core/review_calls.h"
#include "runtime/gateway/core/scheduler.h"
#include "runtime/gateway/core/session_calls.h"

namespace policyc::gateway {
namespace {

constexpr auto outcome_names = names_of(Outcome{});

Result<Fd> make_wakeup() {
  Fd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) return fail_errno("cannot make an event descriptor");
  return event;
}

// Two gateways on one state folder would each take the other's jobs for interrupted ones. A client
// that restarts its gateway may not wait for the old one to go, so we do, briefly.
Result<Fd> claim_state(const GatewayConfig& config) {
  TRY(make_folders(config.state.path, 0700));
  Fd lock = TRY(open_file(config.state.lock(), O_RDWR | O_CREAT, 0600));
  if (wait_until(seconds(3), [&] { return try_lock_file(lock.get()); })) return lock;
  return fail(
      "another policygate (process {}) is using {}; give this one a configuration with its own "
      "`state`, or share one `policygate serve`",
      lock_holder(lock.get()).value_or(0), config.state.path);
}

// Null on one machine.
Result<std::unique_ptr<Cluster>> open_cluster(const Offers& offers,
                                              const std::optional<std::string>& address) {
  if (offers.config.cluster && address) return Cluster::open(offers, *address);
  if (offers.config.cluster)
    return fail(
        "a member of a cluster runs only as `policygate serve`; use `policygate mcp --connect` to "
        "reach one");
  if (!path_exists(offers.config.state.enrolment())) return nullptr;
  return with_advice(
      fail("{} belongs to a member of a cluster, which alone knows the jobs that have run",
           offers.config.state.path),
      "set `cluster` again, or name a new `state` folder");
}

CallerPointer held_with(const std::shared_ptr<const GatewayConfig>& config, const Caller* caller) {
  return caller == nullptr ? nullptr : CallerPointer(config, caller);
}

const Caller* same_caller_in(const GatewayConfig& config, const Caller& caller) {
  return config.find_anyone([&](const Caller& it) {
    return it.name == caller.name && it.is_reviewer == caller.is_reviewer &&
           it.token_sha256 == caller.token_sha256 && it.user == caller.user;
  });
}

}  // namespace

Reply caller_has_changed() {
  return refusal(Outcome::forbidden, "your token or user was changed or removed during this call");
}

struct Gateway::Parts {
  Parts(std::string path, Fd state_lock, Offers loaded, client::Policyrun policyrun,
        ApprovalWatch approvals, Wakeups wakeups, std::unique_ptr<Cluster> joined)
      : config_path(std::move(path)),
        lock(std::move(state_lock)),
        offers(std::move(loaded)),
        cluster(std::move(joined)),
        health(offers.home),
        reporter(offers),
        scheduler(offers, reporter, std::move(policyrun), std::move(approvals), std::move(wakeups),
                  cluster.get()),
        sessions(offers, scheduler, reporter),
        files(offers, scheduler, reporter),
        reviews(offers, scheduler, reporter) {}

  Reply reply(RecordOrRefusal record) {
    if (!record) return std::move(record.error());
    return {Outcome::ok, reporter.report(*record)};
  }

  [[nodiscard]] std::string for_callers(const Error& error) const {
    return without_host_paths(*offers.config(), "", error.text());
  }

  // Refusing at once, and not by a rejected job, leaves the correlation id free for another try.
  std::optional<Reply> obstacle_to(const Offers& offered, const std::string& policy) {
    const TrustStatus now = trust.of(offered);
    if (const auto why = now.unusable.find(policy); why != now.unusable.end()) {
      return refusal(Outcome::forbidden, fmt::format("the policy `{}` cannot be used: {}", policy,
                                                     for_callers(why->second)));
    }
    Result<> ready = now.gateway ? check_room_for_jobs(offered.config) : now.gateway;
    // The first look may meet a writer's passing step. A log that was moved aside is no obstacle,
    // since the next job begins a new one.
    if (ready && !evidence::peek_at_log_end(offers.home))
      ready = evidence::peek_at_log_end(offers.home);
    if (ready) return std::nullopt;
    return refusal(Outcome::failed, "the gateway takes no jobs: " + for_callers(ready.error()));
  }

  Reply submit(const Caller& asker, Json json, const Asking& asking, bool opens_session) {
    const OffersPointer offered = offers.now();
    const Caller* caller = same_caller_in(offered->config, asker);
    if (caller == nullptr) return caller_has_changed();
    const auto proposed = read_proposed_job(json, opens_session);
    if (!proposed) return refusal(Outcome::invalid, proposed.error().message);
    if (std::ranges::count(caller->policies, proposed->policy) == 0) {
      return refusal(Outcome::forbidden,
                     fmt::format("no policy `{}` is offered to you; you may use: {}",
                                 shortened(proposed->policy, 80), join(caller->policies, ", ")));
    }
    Hasher hasher;
    write_canonical_json(std::exchange(json, {}),
                         [&](std::string_view piece) { hasher.add(piece); });
    return reply(scheduler.propose({*offered, *caller, *proposed, hasher.finish(),
                                    read_traceparent(asking.traceparent),
                                    obstacle_to(*offered, proposed->policy), asking.placement}));
  }

  Reply propose(const Caller& caller, Json json, const Asking& asking, bool opens_session) {
    Reply answer = submit(caller, std::move(json), asking, opens_session);
    const bool is_turned_away =
        asking.placement == Placement::here_if_free && answer.outcome == Outcome::busy;
    if (!answer.detour && !is_turned_away) ++proposals[static_cast<std::size_t>(answer.outcome)];
    if (asking.on_taken) asking.on_taken();
    return answer;
  }

  std::string config_path;  // as it was given, since a link in it may be turned to a new file
  Fd lock;
  LiveOffers offers;
  std::unique_ptr<Cluster> cluster;
  TrustCheck trust;
  HealthCheck health;
  RecentCheck sandboxes;
  Reporter reporter;
  Scheduler scheduler;
  SessionCalls sessions;
  FileCalls files;
  ReviewCalls reviews;
  std::array<std::atomic<std::uint64_t>, outcome_names.size()> proposals{};
  std::atomic<bool> has_failed_reload = false;
};

Gateway::Gateway(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Gateway::~Gateway() = default;

Result<std::unique_ptr<Gateway>> Gateway::open(const std::string& config_path,
                                               const std::optional<std::string>& member_address) {
  GatewayConfig config = TRY(read_gateway_config(config_path));
  client::Policyrun policyrun = TRY(client::Policyrun::find());
  TRY(policyrun.check_runnable());
  // If whoever started us ignored it, our children would be reaped behind our back.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  Fd lock = TRY(claim_state(config));
  Offers offers = TRY(load_offers(std::move(config)));
  auto cluster = TRY(open_cluster(offers, member_address));
  ApprovalWatch approvals = TRY(ApprovalWatch::open(offers.config, TRY(make_wakeup())));
  Wakeups wakeups;
  wakeups.loop = TRY(make_wakeup());
  wakeups.pool = TRY(make_wakeup());
  auto parts =
      std::make_unique<Parts>(config_path, std::move(lock), std::move(offers), std::move(policyrun),
                              std::move(approvals), std::move(wakeups), std::move(cluster));
  TRY(parts->scheduler.start());
  return std::unique_ptr<Gateway>(new Gateway(std::move(parts)));
}

std::shared_ptr<const GatewayConfig> Gateway::config() const { return parts_->offers.config(); }

Result<> Gateway::reload(const std::function<Result<>(const GatewayConfig&)>& accept) {
  const auto load = [&]() -> Result<Offers> {
    GatewayConfig config = TRY(read_gateway_config(parts_->config_path));
    TRY(accept(config));
    return load_offers_after(*parts_->offers.now(), std::move(config));
  };
  Result<Offers> next = load();
  parts_->has_failed_reload = !next;
  parts_->offers.replace(TRY(std::move(next)));
  parts_->scheduler.notice_reload();
  return {};
}

CallerPointer Gateway::caller_named(std::string_view name) const {
  const auto now = config();
  return held_with(now, name.empty() && now->callers.size() == 1 ? &now->callers.front()
                                                                 : now->caller_named(name));
}

// Digests are compared, so the time taken says nothing of a token.
CallerPointer Gateway::caller_with_token(std::string_view token) const {
  const std::string digest = digest_of(token).hex();
  const auto now = config();
  return held_with(now,
                   now->find_anyone([&](const Caller& it) { return it.token_sha256 == digest; }));
}

CallerPointer Gateway::caller_with_user(uid_t user) const {
  const auto now = config();
  return held_with(now, now->find_anyone([&](const Caller& it) { return it.user == user; }));
}

CallerPointer Gateway::as_now(const Caller& caller) const {
  const auto now = config();
  return held_with(now, same_caller_in(*now, caller));
}

std::shared_ptr<const Bundle> Gateway::bundle_for(const Caller& caller,
                                                  const std::string& policy) const {
  const OffersPointer offers = parts_->offers.now();
  const auto offer = offers->by_name.find(policy);
  if (offer == offers->by_name.end() || std::ranges::count(caller.policies, policy) == 0)
    return nullptr;
  return {offers, &offer->second.bundle};
}

Reply Gateway::list_policies(const Caller& caller) {
  const OffersPointer offers = parts_->offers.now();
  const TrustStatus trust = parts_->trust.of(*offers);
  Json::Array policies;
  Json::Array unavailable;
  for (const auto& [name, bundle] : offers->config.policies) {
    if (std::ranges::count(caller.policies, name) == 0) continue;
    if (const auto why = trust.unusable.find(name); why != trust.unusable.end()) {
      unavailable.emplace_back(
          Json::Object{{"name", name}, {"reason", printable(parts_->for_callers(why->second))}});
    } else {
      policies.push_back(offers->by_name.at(name).description);
    }
  }
  Json::Array folders;
  folders.reserve(caller.folders.size());
  for (const auto& [alias, path] : caller.folders) folders.emplace_back(alias);
  Json::Object listed{{"policies", std::move(policies)},
                      {"folders", std::move(folders)},
                      {"largest_proposal_bytes", offers->config.largest_proposal.bytes}};
  if (!unavailable.empty()) listed["unavailable"] = std::move(unavailable);
  return {Outcome::ok, std::move(listed)};
}

Reply Gateway::propose(const Caller& caller, Json proposal, const Asking& asking) {
  return parts_->propose(caller, std::move(proposal), asking, false);
}

Reply Gateway::open_session(const Caller& caller, Json proposal, const Asking& asking,
                            Duration wait, bool outwaits_people) {
  Reply reply = parts_->propose(caller, std::move(proposal), asking, true);
  if (reply.outcome != Outcome::ok) return reply;
  if (waits_for_people(reply) && !outwaits_people) wait = {};
  return sessions().get(caller, *reply.body.find("job_id")->if_string(), wait);
}

Cluster* Gateway::cluster() { return parts_->cluster.get(); }
SessionCalls& Gateway::sessions() { return parts_->sessions; }
FileCalls& Gateway::files() { return parts_->files; }
ReviewCalls& Gateway::reviews() { return parts_->reviews; }

Reply Gateway::list_jobs(const Caller& caller, const std::map<std::string, std::string>& query) {
  return gateway::list_jobs(parts_->scheduler, parts_->reporter, caller, query);
}

Reply Gateway::get_job(const Caller& caller, std::string_view id, Duration wait) {
  const CallerPointer current = as_now(caller);
  return current == nullptr ? caller_has_changed()
                            : parts_->reply(parts_->scheduler.get(*current, id, wait));
}

Reply Gateway::follow_job(const Caller& caller, std::string_view id, Instant deadline,
                          const std::function<bool()>& is_abandoned) {
  while (true) {
    const Instant started = monotonic_time();
    const Duration left = is_abandoned() ? Duration{} : time_until(deadline);
    const Duration step = std::min(left, follow_step);
    Reply job = get_job(caller, id, step);
    // A gateway that is draining does not wait for a job to start.
    const bool was_cut_short = monotonic_time() - started < step / 2;
    if (job_under_way(job).empty() || left <= follow_step || was_cut_short) return job;
  }
}

Reply Gateway::follow_output(const Caller& caller, Reply job, Instant deadline,
                             const OutputListener& listener) {
  constexpr Duration look_interval{50};
  if (job.outcome != Outcome::ok) return job;
  const std::string id = *job.body.find("job_id")->if_string();
  JobOutput output(parts_->offers.state.job(id));
  const auto is_held_back = [&] {
    const JobCounts counts = parts_->scheduler.counts().jobs;
    return counts.is_stopping || (counts.is_draining && *job.body.find("state") != "running");
  };
  while (job.outcome == Outcome::ok) {
    const bool has_ended = job_under_way(job).empty();
    if (!output.pass_on(listener, has_ended) || has_ended || monotonic_time() >= deadline ||
        is_held_back())
      break;
    job = get_job(caller, id, std::min(time_until(deadline), look_interval));
  }
  return job;
}

Reply Gateway::cancel(const Caller& caller, std::string_view id) {
  return parts_->reply(parts_->scheduler.cancel(caller, id));
}

Reply Gateway::health() {
  const SchedulerCounts counts = parts_->scheduler.counts();
  if (counts.jobs.is_stopping) return refusal(Outcome::stopping, "the gateway is shutting down");
  const OffersPointer offers = parts_->offers.now();
  const TrustStatus trust = parts_->trust.of(*offers);
  if (const auto well = parts_->health.check(offers->config, trust); !well)
    return refusal(Outcome::failed, parts_->for_callers(well.error()));
  Json::Array warnings;
  for (const auto& [name, error] : trust.unusable)
    warnings.emplace_back("a policy cannot be used: " + printable(parts_->for_callers(error)));
  if (counts.damaged > 0) warnings.emplace_back("a job's record is damaged");
  if (parts_->cluster && parts_->cluster->lack_of_lease())
    warnings.emplace_back("this member is out of touch with its cluster; its log says why");
  if (parts_->has_failed_reload)
    warnings.emplace_back("the last reload failed, so the earlier configuration is in use");
  Json::Object body{{"status", "ok"}};
  if (!warnings.empty()) body["warnings"] = std::move(warnings);
  return {Outcome::ok, std::move(body)};
}

Reply Gateway::readiness() {
  const JobCounts counts = parts_->scheduler.counts().jobs;
  if (counts.is_draining) return refusal(Outcome::stopping, "the gateway is shutting down");
  if (counts.is_full) return refusal(Outcome::busy, "the queue is full");
  if (auto refused = parts_->cluster ? parts_->cluster->lack_of_lease() : std::nullopt)
    return std::move(*refused);
  Reply well = health();
  if (well.outcome != Outcome::ok) return {Outcome::busy, std::move(well.body)};
  const Result<> made =
      parts_->sandboxes.answer([&] { return parts_->scheduler.check_sandboxes(); });
  return made ? well : refusal(Outcome::busy, parts_->for_callers(made.error()));
}

std::string Gateway::metrics() {
  const SchedulerCounts counts = parts_->scheduler.counts();
  std::string text;
  const auto add_states = [&](std::string_view name, bool ended) {
    for (std::size_t index = 0; index < counts.jobs.by_state.size(); ++index) {
      const auto state = static_cast<JobState>(index);
      if (has_ended(state) != ended) continue;
      text += fmt::format("policygate_{}{{state=\"{}\"}} {}\n", name, name_in(state),
                          counts.jobs.by_state[index]);
    }
  };
  const auto add_counter = [&](std::string_view name, std::string_view help, auto value) {
    text += metric_family(name, "counter", help);
    text += fmt::format("policygate_{} {}\n", name, value);
  };
  text += metric_family("jobs", "gauge", "Jobs that have not ended.");
  add_states("jobs", false);
  text += metric_family("jobs_damaged", "gauge", "Jobs that have no sound record.");
  text += fmt::format("policygate_jobs_damaged {}\n", counts.damaged);
  text +=
      metric_family("policies_unusable", "gauge", "Policies whose bundle the host would refuse.");
  text += fmt::format("policygate_policies_unusable {}\n",
                      parts_->trust.of(*parts_->offers.now()).unusable.size());
  text += metric_family("reload_failed", "gauge",
                        "1 if the last reload changed nothing because of an error.");
  text += fmt::format("policygate_reload_failed {:d}\n", parts_->has_failed_reload.load());
  if (const auto& cluster = parts_->cluster) {
    text += metric_family("cluster_lease", "gauge",
                          "1 while this member is in touch with its cluster.");
    text += fmt::format("policygate_cluster_lease {:d}\n", cluster->membership.has_lease());
    add_counter("cluster_calls_total", "Calls that were sent to another member.",
                cluster->calls_made());
  }
  text += metric_family("prepared_sandboxes", "gauge",
                        "Sandboxes that are ready for a job or a session.");
  text += fmt::format("policygate_prepared_sandboxes {}\n", counts.prepared.ready);
  add_counter("prepared_used_total", "Ended jobs and sessions that had a prepared sandbox.",
              counts.prepared.used);
  text += metric_family("jobs_ended_total", "counter", "Jobs that have ended.");
  add_states("jobs_ended_total", true);
  add_counter("jobs_accepted_total", "Jobs that were accepted.", counts.accepted);
  add_counter("job_seconds_total", "Time spent running jobs.",
              std::chrono::duration<double>(counts.jobs.running_time).count());
  add_counter("proposals_repeated_total", "Proposals answered with an earlier job.",
              counts.repeated);
  text += metric_family("proposals_total", "counter", "Proposals that have been answered.");
  for (std::size_t index = 0; index < outcome_names.size(); ++index) {
    text += fmt::format("policygate_proposals_total{{outcome=\"{}\"}} {}\n", outcome_names[index],
                        parts_->proposals[index].load());
  }
  return text + parts_->scheduler.metrics().text();
}

bool Gateway::drain() { return parts_->scheduler.drain(); }

void Gateway::shut_down() { parts_->scheduler.shut_down(); }

}  // namespace policyc::gateway
