// One loop takes the sandbox's events, and one deadline says how long it may go on. The deadline
// starts at `time`. It moves to the end of the grace when the first process ends or the job is
// told to stop, and to now when the job must be killed at once. The first cause to stop stands.
//
// So with `time = 10s; grace = 2s`, a job that is still running gets TERM at 10 s and KILL at 12 s.
// One whose first process exits at 3 s leaves its other processes until 5 s.
#include "runtime/supervisor/watch.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/supervisor/denials.h"
#include "runtime/supervisor/limit_meter.h"

namespace policyc::supervisor {
namespace {

constexpr Duration sample_interval{10};
constexpr Duration sample_interval_while_growing{1};
// A session mostly waits for its next step.
constexpr Duration sample_interval_while_idle{500};
// How long the sandbox may take to tell how the job ended. A job that is being stopped is not
// accepted whatever it tells.
constexpr Duration patience = seconds(10);
constexpr Duration patience_when_stopped{200};
constexpr Duration patience_for_survivors = seconds(2);
constexpr std::size_t tried_path_limit = 20'000;

constexpr std::string_view ended_by_sigsys =
    "got SIGSYS, which is how the kernel kills a call through the i386 or x32 entry";
constexpr const char* sandbox_was_lost = "the sandbox ended before the job did";

Termination own_end(const std::optional<sandbox::ProcessEnd>& end) {
  if (!end) return {EndReason::uncertain, {}, {}, sandbox_was_lost};
  if (!end->signalled)
    return {EndReason::exited, end->code, {}, fmt::format("it exited with {}", end->code)};
  if (end->code == SIGSYS)
    return {EndReason::syscall, {}, SIGSYS, fmt::format("it {}", ended_by_sigsys)};
  const char* name = sigabbrev_np(end->code);
  return {EndReason::signalled,
          {},
          end->code,
          name != nullptr ? fmt::format("it was killed by SIG{}", name)
                          : fmt::format("it was killed by signal {}", end->code)};
}

class Watch {
 public:
  Watch(sandbox::Sandbox& sandbox, const Bundle& bundle, const Step& step,
        StopRequests& stop_requests, DenialLedger& denials, Instant started)
      : sandbox_(sandbox),
        state_(sandbox.state()),
        limits_(bundle.limits),
        step_(step),
        stop_requests_(stop_requests),
        terms_(denials.terms()),
        denials_(denials),
        meter_(limits_, sandbox, step.source != nullptr),
        started_(started),
        deadline_(started + limits_.time) {}

  Observation run() {
    for (LogSink* sink : {&step_.output, &step_.error}) stop_unless(sink->begin());
    watch_until_deadline();
    const Duration until_killed = monotonic_time() - started_;
    const bool is_accounted_for = settle_account();
    const bool has_unlisted_survivors = state_.first_end && !state_.is_empty;
    seen_.all_gone = sandbox_.kill();
    is_killed_ = true;
    // Process 1's clock is right even if this process was suspended.
    const Duration wall = !stop_ && state_.is_empty ? state_.life : until_killed;
    take_last_output();
    sample();
    // Processes that outlived the first, and were killed at `time`, fail nothing.
    const bool has_survivors = state_.first_end && state_.survivors.any();
    if ((has_survivors ? state_.first_end->elapsed : wall) > limits_.time)
      stop(meter_.out_of_time());
    return observation(wall, is_accounted_for, has_unlisted_survivors);
  }

 private:
  void watch_until_deadline() {
    while (!state_.is_over()) {
      if (monotonic_time() >= deadline_) {
        if (stop_ || state_.first_end) return;
        stop(meter_.out_of_time());
      }
      take_events();
    }
  }

  // Has the sandbox kill what is left, and counts the calls that were missed. False if the sandbox
  // was lost before it had told all.
  bool settle_account() {
    // Where calls are not notified none is missed, and process 1 may be waiting at a `kill` call.
    if (stop_ && !terms_.are_notified && (!state_.first_end || stop_->reason == EndReason::syscall))
      return false;
    const Duration if_stopped = state_.first_end ? patience_for_survivors : patience_when_stopped;
    const Instant began = monotonic_time();
    const auto wait_until = [&](auto is_done) {
      while (!is_done() && !state_.is_lost) {
        deadline_ = began + (stop_ ? if_stopped : patience);
        if (monotonic_time() >= deadline_) break;
        take_events();
      }
      return is_done();
    };
    const auto is_counted = [this] { return !is_counting_missed_calls_; };
    if (!state_.is_over()) sandbox_.kill_from_inside(state_.first_end.has_value());
    if (!wait_until([this] { return state_.is_empty; }) || !wait_until(is_counted)) return false;
    count_missed_calls();
    return wait_until(is_counted);
  }

  void take_events() {
    const int companion = step_.companion != nullptr ? step_.companion->descriptor() : -1;
    StepSource* source = stop_ || state_.first_end ? nullptr : step_.source;
    const auto steps =
        source != nullptr ? source->wanted() : StepSource::Watched{{{-1, 0, 0}, {-1, 0, 0}}};
    std::array<pollfd, 6> others{{{stop_ ? -1 : stop_requests_.descriptor(), POLLIN, 0},
                                  {companion, POLLIN, 0},
                                  wanted_of(step_.output),
                                  wanted_of(step_.error),
                                  steps[0],
                                  steps[1]}};
    const Instant wake =
        std::min({next_sample_, deadline_, source != nullptr ? source->deadline() : deadline_});
    auto events = sandbox_.next_events(wake, others);
    for (sandbox::Event& event : events) std::visit([this](auto& it) { take(it); }, event);

    const auto& [at_stop_requests, at_companion, at_output, at_error, at_caller, at_stepper] =
        others;
    if (at_stop_requests.revents != 0) stop({.detail = stop_requests_.check().value_or("")});
    if (at_companion.revents != 0) stop_unless(step_.companion->attend());
    serve_reader(step_.output, at_output);
    serve_reader(step_.error, at_error);
    if (source != nullptr && !stop_) serve_steps(*source, {at_caller, at_stepper});
    if (monotonic_time() >= next_sample_ && !state_.is_over()) sample();
  }

  void serve_steps(StepSource& source, const StepSource::Watched& seen) {
    const Instant now = monotonic_time();
    if (seen[0].revents == 0 && seen[1].revents == 0 && now < source.deadline()) return;
    stop_unless(
        source.attend(seen, {denials_.listed(), [this] { return meter_.take_survived(); }}));
    next_sample_ = std::min(next_sample_, now + sample_interval);
  }

  void take(const sandbox::StateChanged& /*unused*/) {
    if (state_.was_killed_for_call && !std::exchange(has_heard_of_kill_, true)) {
      kill_for(state_.fatal_call ? denials_.note_fatal(*state_.fatal_call)
                                 : FatalCall{fmt::format("a process {}", ended_by_sigsys)});
    }
    if (!state_.first_end || std::exchange(has_heard_of_end_, true)) return;
    clock_gettime(CLOCK_REALTIME, &seen_.interruption.first_end);
    if (step_.source != nullptr && !step_.source->is_closing())
      stop({.detail = std::string(stepper_was_lost)});
    // The other processes get no signal, so that one that is writing a file can finish it.
    if (!stop_) deadline_ = std::min(deadline_, monotonic_time() + limits_.grace);
  }

  void take(const sandbox::Printed& printed) {
    LogSink& sink = printed.stream == sandbox::Stream::output ? step_.output : step_.error;
    sink.add(meter_.take_printed(printed.bytes));
    stop_if(meter_.check_log());
    stop_unless(sink.flush());
  }

  void take(const sandbox::RefusedCall& refused) {
    DenialLedger::Ruling ruling = denials_.judge(refused);
    if (auto* fatal = std::get_if<FatalCall>(&ruling)) return kill_for(std::move(*fatal));
    sandbox_.answer(refused, std::get<sandbox::CallAnswer>(ruling));
  }

  void take(const sandbox::MissedCalls& missed) {
    if (missed.answers_request) is_counting_missed_calls_ = false;
    if (auto fatal = denials_.note_missed(missed.count)) kill_for(std::move(*fatal));
  }

  void take(sandbox::PathTried& tried) {
    if (seen_.paths_tried.size() < tried_path_limit)
      seen_.paths_tried.emplace(std::move(tried.path), tried.use);
  }

  // With nothing to write, this only notices a hang-up.
  [[nodiscard]] pollfd wanted_of(const LogSink& sink) const {
    if (sink.is_backed_up()) return {sink.descriptor(), POLLOUT, 0};
    return {stop_ || state_.first_end ? -1 : sink.descriptor(), 0, 0};
  }

  void serve_reader(LogSink& sink, const pollfd& reader) {
    if (reader.revents != 0) stop_unless(sink.flush());
    if ((reader.revents & (POLLERR | POLLHUP)) != 0 && !state_.first_end)
      stop({.detail = "the reader of its output has gone"});
  }

  void take_last_output() {
    // The test of `log` bounds this even if a writer could not be killed.
    for (bool has_more = true; has_more;) {
      has_more = false;
      for (const sandbox::Event& event : sandbox_.next_events(monotonic_time(), {})) {
        const auto* printed = std::get_if<sandbox::Printed>(&event);
        if (printed == nullptr) continue;
        take(*printed);
        has_more = !meter_.check_log();
      }
    }
    for (LogSink* sink : {&step_.output, &step_.error}) {
      stop_unless(sink->flush());
      sink->end_of_stream();
    }
  }

  void sample() {
    stop_if(meter_.sample_folders());
    const Instant now = monotonic_time();
    next_sample_ = now + (meter_.is_growing() ? sample_interval_while_growing : sample_interval);
    if (!is_killed_ && now < last_measured_ + sample_interval) return;

    last_measured_ = now;
    if (denials_.may_miss_kill() && !is_killed_) count_missed_calls();
    const Duration cpu_before = meter_.used().cpu_time;
    stop_if(meter_.sample_usage());
    // It can fill no folder without processor time, and the kernel itself bounds its memory.
    const bool is_idle = step_.source != nullptr && meter_.used().cpu_time == cpu_before;
    idle_interval_ =
        is_idle ? std::min(2 * idle_interval_, sample_interval_while_idle) : sample_interval;
    if (is_idle) next_sample_ = now + idle_interval_;
    if (step_.may_continue) stop_unless(step_.may_continue());
  }

  void count_missed_calls() {
    if (terms_.are_notified && !std::exchange(is_counting_missed_calls_, true))
      sandbox_.count_missed_calls();
  }

  void stop(StopCause cause) {
    const bool kills_at_once = cause.kills_at_once;
    if (!stop_) {
      stop_ = std::move(cause);
      if (step_.companion != nullptr) step_.companion->wind_down();
      if (step_.source != nullptr) step_.source->wind_down();
      if (!kills_at_once && !is_killed_) sandbox_.terminate();
      deadline_ = monotonic_time() + limits_.grace;
    }
    if (kills_at_once) deadline_ = monotonic_time();
  }

  void stop_if(std::optional<StopCause> cause) {
    if (cause) stop(std::move(*cause));
  }

  void stop_unless(const Result<>& result) {
    if (!result) stop({.detail = result.error().text()});
  }

  void kill_for(FatalCall call) { stop({EndReason::syscall, std::move(call.why), true}); }

  Observation observation(Duration wall, bool is_accounted_for, bool has_unlisted_survivors) {
    Termination& end = seen_.termination;
    end = own_end(seen_.all_gone ? state_.first_end : std::nullopt);
    if (stop_) {
      end.reason = stop_->reason;
      end.detail = stop_->detail;
    } else if (!is_accounted_for) {
      end.reason = EndReason::uncertain;
      end.detail = sandbox_was_lost;
    } else if (meter_.used().outer_processes) {
      end.detail += fmt::format(" after {}", outer_limit_met(meter_.used()).value_or(""));
    }
    seen_.denials = denials_.listed();
    seen_.latest_denials = denials_.latest_first();
    seen_.unlisted_denials = denials_.unlisted();
    seen_.job_has_own_filter = denials_.job_has_own_filter();
    seen_.limit_events = meter_.events(wall, stop_ && stop_->reason == EndReason::time);
    seen_.usage = meter_.usage(wall);
    seen_.interruption.survivors = state_.survivors;
    seen_.interruption.survivors.is_incomplete |= has_unlisted_survivors;
    return std::move(seen_);
  }

  sandbox::Sandbox& sandbox_;
  const sandbox::JobState& state_;
  const Limits& limits_;
  const Step& step_;
  StopRequests& stop_requests_;
  sandbox::CallTerms terms_;
  DenialLedger& denials_;
  LimitMeter meter_;
  Observation seen_;
  std::optional<StopCause> stop_;

  Instant started_;
  Instant deadline_;
  Instant next_sample_ = monotonic_time() + sample_interval_while_growing;
  Instant last_measured_ = started_;
  Duration idle_interval_ = sample_interval;
  bool is_counting_missed_calls_ = false;
  bool has_heard_of_kill_ = false;
  bool has_heard_of_end_ = false;
  bool is_killed_ = false;
};

}  // namespace

Observation watch_job(sandbox::Sandbox& sandbox, const Bundle& bundle, const Step& step,
                      StopRequests& stop_requests, DenialLedger& denials, Instant started) {
  return Watch(sandbox, bundle, step, stop_requests, denials, started).run();
}

}  // namespace policyc::supervisor
