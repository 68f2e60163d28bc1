#include "runtime/gateway/core/gateway.h"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>

#include "runtime/base/file_lock.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/evidence/log.h"
#include "runtime/gateway/core/health.h"
#include "runtime/gateway/core/job_report.h"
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

void add_family(std::string& text, std::string_view name, std::string_view type,
                std::string_view help) {
  text += fmt::format("# HELP policygate_{0} {1}\n# TYPE policygate_{0} {2}\n", name, help, type);
}

}  // namespace

struct Gateway::Parts {
  Parts(Fd state_lock, Offers loaded, client::Policyrun policyrun, ApprovalWatch approvals,
        Wakeups wakeups)
      : lock(std::move(state_lock)),
        offers(std::move(loaded)),
        trust(offers),
        health(offers.config),
        reporter(offers),
        scheduler(offers, std::move(policyrun), std::move(approvals), std::move(wakeups)),
        sessions(offers.config, scheduler, reporter) {}

  Reply reply(RecordOrRefusal record) {
    if (!record) return std::move(record.error());
    return {Outcome::ok, reporter.report(*record)};
  }

  [[nodiscard]] std::string for_callers(const Error& error) const {
    return without_host_paths(offers.config, "", error.text());
  }

  // Refusing at once, and not by a rejected job, leaves the correlation id free for another try.
  std::optional<Reply> obstacle_to(const std::string& policy) {
    const TrustStatus now = trust.now();
    if (const auto why = now.unusable.find(policy); why != now.unusable.end()) {
      return refusal(Outcome::forbidden, fmt::format("the policy `{}` cannot be used: {}", policy,
                                                     for_callers(why->second)));
    }
    Result<> ready = now.gateway ? check_room_for_jobs(offers.config) : now.gateway;
    // The first look may meet a writer's passing step. A log that was moved aside is no obstacle,
    // since the next job begins a new one.
    if (ready && !evidence::peek_at_log_end(offers.config.home))
      ready = evidence::peek_at_log_end(offers.config.home);
    if (ready) return std::nullopt;
    return refusal(Outcome::failed, "the gateway takes no jobs: " + for_callers(ready.error()));
  }

  Reply propose(const Caller& caller, const Json& json, Duration wait, bool opens_session) {
    const auto proposed = read_proposed_job(json, opens_session);
    if (!proposed) return refusal(Outcome::invalid, proposed.error().message);
    if (std::ranges::count(caller.policies, proposed->policy) == 0) {
      return refusal(Outcome::forbidden,
                     fmt::format("no policy `{}` is offered to you; you may use: {}",
                                 shortened(proposed->policy, 80), join(caller.policies, ", ")));
    }
    return reply(scheduler.propose(caller, *proposed, digest_of(canonical_json(json)), wait,
                                   obstacle_to(proposed->policy)));
  }

  Fd lock;
  Offers offers;
  TrustCheck trust;
  HealthCheck health;
  Reporter reporter;
  Scheduler scheduler;
  SessionCalls sessions;
  std::array<std::atomic<std::uint64_t>, outcome_names.size()> proposals{};
};

Gateway::Gateway(std::unique_ptr<Parts> parts) : parts_(std::move(parts)) {}
Gateway::~Gateway() = default;

Result<std::unique_ptr<Gateway>> Gateway::open(const std::string& config_path) {
  GatewayConfig config = TRY(read_gateway_config(config_path));
  client::Policyrun policyrun = TRY(client::Policyrun::find());
  TRY(policyrun.check_runnable());
  // If whoever started us ignored it, our children would be reaped behind our back.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));
  Fd lock = TRY(claim_state(config));
  Offers offers = TRY(load_offers(std::move(config)));
  ApprovalWatch approvals = TRY(ApprovalWatch::open(offers.config, TRY(make_wakeup())));
  Wakeups wakeups;
  wakeups.loop = TRY(make_wakeup());
  wakeups.pool = TRY(make_wakeup());
  auto parts = std::make_unique<Parts>(std::move(lock), std::move(offers), std::move(policyrun),
                                       std::move(approvals), std::move(wakeups));
  TRY(parts->scheduler.start());
  return std::unique_ptr<Gateway>(new Gateway(std::move(parts)));
}

const GatewayConfig& Gateway::config() const { return parts_->offers.config; }

const Caller* Gateway::caller_named(std::string_view name) const {
  if (name.empty() && config().callers.size() == 1) return &config().callers.front();
  return config().caller_named(name);
}

// Digests are compared, so the time taken says nothing of a token.
const Caller* Gateway::caller_with_token(std::string_view token) const {
  const std::optional<std::string> digest = digest_of(token).hex();
  const auto found = std::ranges::find(config().callers, digest, &Caller::token_sha256);
  return found == config().callers.end() ? nullptr : &*found;
}

const Caller* Gateway::caller_with_user(uid_t user) const {
  const auto found = std::ranges::find(config().callers, std::optional(user), &Caller::user);
  return found == config().callers.end() ? nullptr : &*found;
}

Reply Gateway::list_policies(const Caller& caller) {
  const TrustStatus trust = parts_->trust.now();
  Json::Array policies;
  Json::Array unavailable;
  for (const auto& [name, bundle] : config().policies) {
    if (std::ranges::count(caller.policies, name) == 0) continue;
    if (const auto why = trust.unusable.find(name); why != trust.unusable.end()) {
      unavailable.emplace_back(
          Json::Object{{"name", name}, {"reason", printable(parts_->for_callers(why->second))}});
    } else {
      policies.push_back(parts_->offers.by_name.at(name).description);
    }
  }
  Json::Array folders;
  folders.reserve(caller.folders.size());
  for (const auto& [alias, path] : caller.folders) folders.emplace_back(alias);
  Json::Object listed{{"policies", std::move(policies)},
                      {"folders", std::move(folders)},
                      {"largest_proposal_bytes", config().largest_proposal.bytes}};
  if (!unavailable.empty()) listed["unavailable"] = std::move(unavailable);
  return {Outcome::ok, std::move(listed)};
}

Reply Gateway::propose(const Caller& caller, const Json& proposal, Duration wait) {
  Reply reply = parts_->propose(caller, proposal, wait, false);
  ++parts_->proposals[static_cast<std::size_t>(reply.outcome)];
  return reply;
}

Reply Gateway::open_session(const Caller& caller, const Json& proposal, Duration wait) {
  Reply reply = parts_->propose(caller, proposal, {}, true);
  ++parts_->proposals[static_cast<std::size_t>(reply.outcome)];
  if (reply.outcome != Outcome::ok) return reply;
  return sessions().get(caller, *reply.body.find("job_id")->if_string(), wait);
}

SessionCalls& Gateway::sessions() { return parts_->sessions; }

Reply Gateway::get_job(const Caller& caller, std::string_view id, Duration wait) {
  return parts_->reply(parts_->scheduler.get(caller, id, wait));
}

Reply Gateway::follow_job(const Caller& caller, std::string_view id, Instant deadline,
                          const std::function<bool()>& is_abandoned) {
  while (true) {
    const Instant started = monotonic_time();
    const Duration left = is_abandoned() ? Duration{} : time_until(deadline);
    const Duration step = std::min(left, follow_step);
    Reply job = get_job(caller, id, step);
    // A gateway that is stopping does not wait for a queued job.
    const bool was_cut_short = monotonic_time() - started < step / 2;
    if (job_under_way(job).empty() || left <= follow_step || was_cut_short) return job;
  }
}

Reply Gateway::follow_output(const Caller& caller, Reply job, Instant deadline,
                             const OutputListener& listener) {
  constexpr Duration look_interval{50};
  if (job.outcome != Outcome::ok) return job;
  const std::string id = *job.body.find("job_id")->if_string();
  JobOutput output(config().state.job(id));
  while (job.outcome == Outcome::ok) {
    const bool has_ended = job_under_way(job).empty();
    if (!output.pass_on(listener, has_ended) || has_ended || monotonic_time() >= deadline ||
        parts_->scheduler.counts().jobs.is_stopping)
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
  const TrustStatus trust = parts_->trust.now();
  if (const auto well = parts_->health.check(trust); !well)
    return refusal(Outcome::failed, parts_->for_callers(well.error()));
  Json::Array warnings;
  for (const auto& [name, error] : trust.unusable)
    warnings.emplace_back("a policy cannot be used: " + printable(parts_->for_callers(error)));
  if (counts.damaged > 0) warnings.emplace_back("a job's record is damaged");
  Json::Object body{{"status", "ok"}};
  if (!warnings.empty()) body["warnings"] = std::move(warnings);
  return {Outcome::ok, std::move(body)};
}

// No label names a tenant, a caller or a policy.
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
    add_family(text, name, "counter", help);
    text += fmt::format("policygate_{} {}\n", name, value);
  };
  add_family(text, "jobs", "gauge", "Jobs that have not ended.");
  add_states("jobs", false);
  add_family(text, "jobs_damaged", "gauge", "Jobs that have no sound record.");
  text += fmt::format("policygate_jobs_damaged {}\n", counts.damaged);
  add_family(text, "policies_unusable", "gauge", "Policies whose bundle the host would refuse.");
  text += fmt::format("policygate_policies_unusable {}\n", parts_->trust.now().unusable.size());
  add_family(text, "prepared_sandboxes", "gauge",
             "Sandboxes that are ready for a job or a session.");
  text += fmt::format("policygate_prepared_sandboxes {}\n", counts.prepared.ready);
  add_counter("prepared_used_total", "Ended jobs and sessions that had a prepared sandbox.",
              counts.prepared.used);
  add_family(text, "jobs_ended_total", "counter", "Jobs that have ended.");
  add_states("jobs_ended_total", true);
  add_counter("jobs_accepted_total", "Jobs that were accepted.", counts.accepted);
  add_counter("job_seconds_total", "Time spent running jobs.",
              std::chrono::duration<double>(counts.jobs.running_time).count());
  add_counter("proposals_repeated_total", "Proposals answered with an earlier job.",
              counts.repeated);
  add_family(text, "proposals_total", "counter", "Proposals that have been answered.");
  for (std::size_t index = 0; index < outcome_names.size(); ++index) {
    text += fmt::format("policygate_proposals_total{{outcome=\"{}\"}} {}\n", outcome_names[index],
                        parts_->proposals[index].load());
  }
  return text;
}

void Gateway::shut_down() { parts_->scheduler.shut_down(); }

}  // namespace policyc::gateway
