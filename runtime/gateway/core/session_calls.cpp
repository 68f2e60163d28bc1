#include "runtime/gateway/core/session_calls.h"

#include <algorithm>
#include <cerrno>

#include "runtime/admission/single_use.h"
#include "runtime/base/text.h"
#include "runtime/evidence/journal.h"
#include "runtime/format/session_fields.h"
#include "runtime/gateway/core/step_report.h"
#include "runtime/gateway/store/event_log.h"

namespace policyc::gateway {

struct WaitCall {
  std::uint64_t step = 0;
  bool until_output = false;
};

void describe(auto& field, WaitCall& call) {
  field("wait", call.step);
  field.optional("until_output", call.until_output);
}

namespace {

// How soon a wait notices that a session has ended before it had a runner.
constexpr Duration opening_check_interval{50};
constexpr Duration receipt_patience = seconds(10);

void add_later(steps::StepAnswer& whole, steps::StepAnswer later) {
  whole.record = std::move(later.record);
  whole.output += later.output;
  whole.errors += later.errors;
  whole.exception += later.exception;
  whole.dropped += later.dropped;
  if (!later.note.empty()) whole.note = std::move(later.note);
  std::size_t size = 0;
  for (const steps::CellResult& result : whole.results) size += result.bytes.size();
  for (steps::CellResult& result : later.results) {
    if (whole.results.size() == steps::result_count_limit ||
        size + result.bytes.size() > largest_read.bytes) {
      whole.note = steps::results_left_out;
    } else {
      size += whole.results.emplace_back(std::move(result)).bytes.size();
    }
  }
}

// `patience_after` gives nothing once the caller has waited long enough.
Result<steps::StepAnswer> hear_step(
    client::SessionClient& session, steps::StepAnswer latest, const OutputListener& listener,
    const std::function<std::optional<steps::Patience>(const steps::StepAnswer&)>& patience_after) {
  // As in one answer from the runner. The policy's `log` may be far more.
  constexpr std::size_t held_limit = 64UL << 20;
  steps::StepAnswer whole;
  TextPieces output;
  TextPieces errors;
  // Its answer is still collected for a caller who has gone, and may repeat the step's id.
  for (bool is_heard = true;;) {
    const bool has_ended = latest.record.end != StepEnd::unfinished;
    is_heard = is_heard && listener({output.take(latest.output, has_ended),
                                     errors.take(latest.errors, has_ended)});
    const bool is_taken_over = latest.note == steps::another_call_waits;
    add_later(whole, std::move(latest));
    const auto patience = patience_after(whole);
    const std::size_t held = whole.output.size() + whole.errors.size() + whole.exception.size();
    if (has_ended || is_taken_over || !patience || held > held_limit) return whole;
    latest = TRY(session.wait(whole.record.number, *patience));
  }
}

// Only its owner knows whether a session is open. If that does not answer, the database's word
// stands.
void add_sessions_of_others(Json::Array& sessions, const std::vector<cluster::SharedJob>& shared,
                            const std::string& own_id, const AskMember& ask) {
  std::map<std::string, bool> has_answered{{own_id, true}};
  for (const cluster::SharedJob& session : shared) {
    const auto [owner, is_new] = has_answered.emplace(session.owner.id, false);
    const Json answer =
        is_new && session.is_owner_up ? ask(session.owner).value_or(MembersAnswer{}).body : Json();
    if (const Json* theirs = answer.find("sessions");
        theirs != nullptr && theirs->if_array() != nullptr) {
      std::ranges::copy(*theirs->if_array(), std::back_inserter(sessions));
      owner->second = true;
    }
    if (!owner->second)
      (*sessions.emplace_back(heading_of(session)).if_object())["session_id"] = session.record.id;
  }
  std::ranges::stable_sort(sessions, {}, [](const Json& session) {
    const Json* created = session.find("created");
    return created != nullptr ? canonical_json(*created) : "";
  });
}

constexpr std::size_t listed_step_limit = 1000;

}  // namespace

RecordOrRefusal SessionCalls::record_of(const Caller& caller, std::string_view id, Duration wait) {
  RecordOrRefusal record = scheduler_.get(caller, id, {});
  if (record ? !record->is_session : record.error().outcome == Outcome::not_found)
    return std::unexpected(refusal(Outcome::not_found, "you have no session with this id"));
  return record && wait > Duration{} ? scheduler_.get(caller, id, wait) : record;
}

Json SessionCalls::report(const JobRecord& record) {
  Json report = reporter_.report(record);
  Json::Object& members = *report.if_object();
  members["session_id"] = record.id;
  const auto live =
      record.state == JobState::running ? scheduler_.live_sessions().find(record.id, {}) : nullptr;
  if (live && live->client().await_open(monotonic_time()).value_or(false))
    members["state"] = "open";
  return report;
}

Reply SessionCalls::list(const Caller& caller, const AskMember& ask) {
  Json::Array sessions;
  for (const JobRecord& record : scheduler_.unended_jobs_of(caller)) {
    if (record.is_session) sessions.push_back(report(record));
  }
  if (Cluster* cluster = scheduler_.cluster(); cluster != nullptr && ask) {
    auto shared = cluster->list_jobs(caller, {.only_unended = true, .only_sessions = true});
    if (!shared) return std::move(shared.error());
    add_sessions_of_others(sessions, *shared, cluster->membership.id(), ask);
  }
  return {Outcome::ok, Json::Object{{"sessions", std::move(sessions)}}};
}

Reply SessionCalls::get(const Caller& caller, std::string_view id, Duration wait) {
  const Instant deadline = monotonic_time() + std::min(wait, longest_wait);
  RecordOrRefusal record = record_of(caller, id, {});
  while (record && !has_ended(record->state) && monotonic_time() < deadline &&
         (record->state == JobState::running || !scheduler_.counts().jobs.is_draining)) {
    const auto live = scheduler_.live_sessions().find(
        record->id, std::min(time_until(deadline), opening_check_interval));
    const Result<bool> is_open = live ? live->client().await_open(deadline) : false;
    record = record_of(caller, id, is_open ? Duration{} : time_until(deadline));
    if (live) break;
  }
  return record ? Reply{Outcome::ok, report(*record)} : std::move(record.error());
}

SessionCalls::Found SessionCalls::find_open(const Caller& caller, std::string_view id, bool acts) {
  RecordOrRefusal record = record_of(caller, id, {});
  if (!record) {
    if (auto& detour = record.error().detour) detour->is_repeatable = !acts;
    return std::unexpected(std::move(record.error()));
  }
  if (std::ranges::count(caller.policies, record->policy) == 0)
    return std::unexpected(
        refusal(Outcome::forbidden, "the session's policy is not offered to you"));
  if (record->state == JobState::running) {
    const Cluster* cluster = scheduler_.cluster();
    if (auto refused = acts && cluster != nullptr ? cluster->lack_of_lease() : std::nullopt)
      return std::unexpected(std::move(*refused));
    if (auto live = scheduler_.live_sessions().find(record->id, opening_check_interval))
      return OpenSession{std::move(live), std::move(*record)};
  }
  if (record->state == JobState::waiting || record->state == JobState::queued)
    return std::unexpected(
        refusal(Outcome::conflict,
                fmt::format("the session is not open yet: it is {}", name_in(record->state))));
  return std::unexpected(refusal_for(caller, id, {"the session has ended", EPIPE}));
}

Reply SessionCalls::refusal_for(const Caller& caller, std::string_view id, const Error& error) {
  if (error.system_code != EPIPE) {
    return refusal(error.kind == ErrorKind::conflict ? Outcome::conflict : outcome_of(error),
                   without_host_paths(*offers_.config(), std::string(id), error.text()));
  }
  const RecordOrRefusal record = record_of(caller, id, receipt_patience);
  const Json ended = record ? reporter_.report(*record) : Json(Json::Object{});
  const Json* result = ended.find("result");
  const Json* detail =
      result != nullptr ? result->find("termination")->find("detail") : ended.find("detail");
  return refusal(Outcome::conflict,
                 fmt::format("the session has ended{}; get it for its result",
                             detail != nullptr ? ": " + *detail->if_string() : ""));
}

void SessionCalls::note_step(const Caller& caller, const JobRecord& session, const StepRecord& step,
                             Instant asked) {
  const auto took = std::chrono::duration_cast<Duration>(monotonic_time() - asked);
  scheduler_.metrics().note_step(session, took);
  log_event("step", {{"job_id", session.id},
                     {"caller", caller.name},
                     {"step", step.number},
                     {"state", step.end == StepEnd::unfinished ? "running" : name_in(step.end)},
                     {"ms", took.count()}});
}

AnswerOrRefusal SessionCalls::act(const Caller& caller, std::string_view id, StepAction action,
                                  steps::Patience patience) {
  const Instant start = monotonic_time();
  if (const auto kind = kind_of(action); !kind)
    return refuse(Outcome::invalid, kind.error().message);
  const Found session = find_open(caller, id, true);
  if (!session) return std::unexpected(session.error());
  auto answer = session->live->client().step(std::move(action), patience);
  if (!answer) return std::unexpected(refusal_for(caller, id, answer.error()));
  note_step(caller, session->record, answer->record, start);
  return std::move(*answer);
}

AnswerOrRefusal SessionCalls::await_step(const Caller& caller, std::string_view id,
                                         std::uint64_t number, steps::Patience patience) {
  const Found session = find_open(caller, id, false);
  if (!session) return std::unexpected(session.error());
  auto answer = session->live->client().wait(number, patience);
  if (!answer) return std::unexpected(refusal_for(caller, id, answer.error()));
  return std::move(*answer);
}

Reply SessionCalls::take_step(const Caller& caller, const OpenSession& open, const Json& body,
                              steps::Patience patience, const OutputListener& listener) {
  const Instant start = monotonic_time();
  const auto config = offers_.config();
  const std::string& id = open.record.id;
  LiveSession& session = *open.live;
  const auto next_patience = [&](bool may_listen) -> steps::Patience {
    if (!listener || !may_listen) return patience;
    const Duration left = patience.time - (monotonic_time() - start);
    return {std::clamp(left, Duration{}, listening_interval), true};
  };
  bool listens = static_cast<bool>(listener);
  std::uint64_t offset = 0;
  Result<steps::StepAnswer> answer;
  if (body.find("wait") != nullptr) {
    const auto call = decode<WaitCall>(body);
    if (!call) return refusal(Outcome::invalid, call.error().message);
    patience.ends_at_output = call->until_output;
    answer = session.client().wait(call->step, next_patience(true));
  } else {
    auto action = read_action(body);
    if (!action) return refusal(Outcome::invalid, action.error().message);
    if (action->blocking)
      return refusal(Outcome::invalid, "a step through the gateway takes no `blocking`");
    if (action->read || action->port)
      action->length = std::min(
          {action->length.value_or(UINT64_MAX), config->largest_result.bytes, largest_read.bytes});
    // Its answer is in one piece.
    if (action->read || action->list || action->stat) patience = {};
    offset = action->offset;
    listens = listens && (action->command || action->code);
    if (action->background) patience.time = {};
    answer = session.client().step(std::move(*action), next_patience(listens));
  }
  if (answer && listens) {
    answer = hear_step(session.client(), std::move(*answer), listener,
                       [&](const steps::StepAnswer& so_far) {
                         const steps::Patience next = next_patience(true);
                         const bool has_output = !so_far.output.empty() || !so_far.errors.empty();
                         return next.time == Duration{} || (patience.ends_at_output && has_output)
                                    ? std::nullopt
                                    : std::optional(next);
                       });
  }
  if (!answer) return refusal_for(caller, id, answer.error());
  note_step(caller, open.record, answer->record, start);
  Json::Object reported = report_step(*config, std::move(*answer), offset);
  reported["session_id"] = id;
  return {Outcome::ok, std::move(reported)};
}

Reply SessionCalls::step(const Caller& caller, std::string_view id, Json body,
                         steps::Patience patience, const OutputListener& listener) {
  Found session = find_open(caller, id, body.find("wait") == nullptr);
  if (!session) return std::move(session.error());
  if (body.if_object() == nullptr) return refusal(Outcome::invalid, "a step is a JSON object");
  const auto given = body.if_object()->extract("correlation_id");
  const auto take = [&] { return take_step(caller, *session, body, patience, listener); };
  if (!given) return take();
  const std::string correlation_id =
      given.mapped().if_string() != nullptr ? *given.mapped().if_string() : "";
  if (const auto checked = check_correlation_id(correlation_id); !checked)
    return refusal(Outcome::invalid, checked.error().message);
  return session->live->once(correlation_id, digest_of(canonical_json(body)), take);
}

Reply SessionCalls::list_steps(const Caller& caller, std::string_view id) {
  RecordOrRefusal record = record_of(caller, id, {});
  if (!record) return std::move(record.error());
  std::optional<SessionAccount> account;
  if (const auto attempt = admission::attempt_that_used(offers_.home, record->id);
      attempt && !has_ended(record->state)) {
    if (auto running = evidence::read_journal(offers_.home, *attempt))
      account = std::move(running->session);
  } else if (auto receipt = reporter_.receipt_of(*record).value_or(std::nullopt)) {
    account = std::move(receipt->session);
  }
  std::vector<StepRecord> steps = account ? std::move(account->steps) : std::vector<StepRecord>{};
  if (steps.size() > listed_step_limit) steps.erase(steps.begin(), steps.end() - listed_step_limit);
  return {Outcome::ok, Json::Object{{"session_id", id}, {"steps", encode(steps)}}};
}

Reply SessionCalls::export_outputs(const Caller& caller, std::string_view id) {
  Found session = find_open(caller, id, true);
  if (!session) return std::move(session.error());
  const std::string folder = offers_.state.job(id).export_folder(session->live->next_export());
  const auto report_it = [&]() -> Result<Json::Object> {
    const Envelope envelope = TRY(session->live->client().export_to(folder));
    const std::string text = encode_envelope(envelope);
    TRY(replace_file(folder + ".json", text, 0600));
    Json::Object reported =
        report_export(*offers_.config(), folder, TRY(decode_text<ExportRecord>(envelope.payload)));
    reported["session_id"] = id;
    reported["record"] = TRY(parse_json(text));
    return reported;
  };
  auto reported = report_it();
  return reported ? Reply{Outcome::ok, std::move(*reported)}
                  : refusal_for(caller, id, reported.error());
}

Reply SessionCalls::close(const Caller& caller, std::string_view id, Duration wait) {
  RecordOrRefusal record = record_of(caller, id, {});
  if (record && record->state == JobState::running) {
    if (const auto live = scheduler_.live_sessions().find(record->id, opening_check_interval))
      live->client().close();
    record = record_of(caller, id, wait);
  } else if (record && !has_ended(record->state)) {
    record = scheduler_.cancel(caller, id);
  }
  if (!record) return std::move(record.error());
  Json closed = reporter_.report(*record);
  (*closed.if_object())["session_id"] = record->id;
  return {Outcome::ok, std::move(closed)};
}

}  // namespace policyc::gateway
