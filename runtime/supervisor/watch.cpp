#include "runtime/supervisor/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/supervisor/denials.h"
#include "runtime/supervisor/folder_gauge.h"
#include "runtime/base/text.h"

namespace policyc::supervisor {
namespace {

constexpr std::int64_t sample_interval = 10;  // ms; 1 while a folder is growing
// How long the sandbox may take to tell how the job ended, in ms. A job that is being stopped is
// not accepted whatever it tells.
constexpr std::int64_t patience = 10'000;
constexpr std::int64_t patience_when_stopped = 200;
constexpr std::int64_t patience_for_survivors = 2000;

std::int64_t now() { return monotonic_time().milliseconds; }

struct Stream {
  Fd& source;
  LogSink& sink;
};

constexpr std::string_view ended_by_sigsys =
    "got SIGSYS, which is how the kernel kills a call through the i386 or x32 entry";

Termination own_end(const std::optional<sandbox::ProcessEnd>& end) {
  if (!end) return {EndReason::uncertain, {}, {}, "the sandbox ended before the job did"};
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

std::string overfilled(const LimitEvent& event) {
  return fmt::format(
      "it put more in {} than is allowed there ({})", event.path,
      event.unit == "bytes" ? to_string(Size{event.allowed}) : count_of(event.allowed, "file"));
}

class Watch {
 public:
  Watch(const WatchedJob& job, sandbox::StartedJob handle, std::int64_t started)
      : job_(job),
        limits_(job.bundle.limits),
        listener_(std::move(handle.denied_calls)),
        has_witness_(handle.terms.witness),
        denials_(job.bundle.filters[host_architecture()], handle.terms),
        streams_{
            {{job.sealed.standard_output, job.output}, {job.sealed.standard_error, job.error}}},
        gauges_(job.sealed.writable.begin(), job.sealed.writable.end()),
        started_(started),
        deadline_(started + limits_.time.milliseconds),
        next_sample_(now() + 1) {
    for (const Stream& stream : streams_) fcntl(stream.source.get(), F_SETFL, O_NONBLOCK);
  }

  Observation run() {
    for (const Stream& stream : streams_) {
      if (const auto begun = stream.sink.begin(); !begun)
        stop(EndReason::stopped, begun.error().message);
    }
    while (!state_->is_over() && (now() < deadline_ || !(stop_ || state_->first_end))) {
      if (now() >= deadline_) stop_for_time();
      wait_for_events();
    }
    const Duration until_killed{now() - started_};
    const bool is_accounted_for = settle();
    has_unlisted_survivors_ = state_->first_end && !state_->is_empty;
    const auto end = job_.sandbox.kill();
    // Init's clock is right even if this process was suspended.
    wall_ = !stop_ && state_->is_empty ? state_->life : until_killed;
    is_over_ = true;
    drain_streams();
    sample();
    // Processes that outlived the first, and were killed at `time`, fail nothing.
    const bool has_survivors = state_->first_end && state_->survivors.any();
    if ((has_survivors ? state_->first_end->elapsed : wall_) > limits_.time) stop_for_time();
    return observation(end, is_accounted_for);
  }

 private:
  // Has the sandbox kill what is left, and counts the calls that were missed. False if the sandbox
  // was lost before it had told all.
  bool settle() {
    // Inside gVisor nothing is missed, and the launcher may be waiting at a `kill` call.
    if (stop_ && !has_witness_ && (!state_->first_end || stop_->reason == EndReason::syscall))
      return false;
    const std::int64_t if_stopped =
        state_->first_end ? patience_for_survivors : patience_when_stopped;
    const std::int64_t began = now();
    const auto wait_until = [&](auto is_done) {
      while (!is_done() && !state_->is_lost) {
        deadline_ = began + (stop_ ? if_stopped : patience);
        if (now() >= deadline_) break;
        wait_for_events();
      }
      return is_done();
    };
    const auto witness_has_called = [this] { return !denials_.awaits_witness(); };
    if (!state_->is_over()) job_.sandbox.clear(state_->first_end.has_value());
    if (!wait_until([this] { return state_->is_empty; }) || !wait_until(witness_has_called))
      return false;
    denials_.ask_witness(listener_.get());
    return wait_until(witness_has_called);
  }

  void wait_for_events() {
    std::array<pollfd, 8> watched{
        {{state_->is_over() ? -1 : job_.sandbox.end_descriptor(), POLLIN, 0},
         {listener_.get(), POLLIN, 0},
         {stop_ ? -1 : job_.stop_requests.descriptor(), POLLIN, 0}}};
    for (std::size_t index = 0; index < streams_.size(); ++index) {
      const auto& [source, sink] = streams_[index];
      watched[3 + index] = {source.get(), POLLIN, 0};
      // With nothing to write, this only notices a hang-up.
      watched[5 + index] = sink.is_backed_up()
                               ? pollfd{sink.descriptor(), POLLOUT, 0}
                               : pollfd{stop_ || state_->first_end ? -1 : sink.descriptor(), 0, 0};
    }
    watched[7] = {job_.companion != nullptr ? job_.companion->descriptor() : -1, POLLIN, 0};
    const std::int64_t timeout =
        std::max<std::int64_t>(std::min(next_sample_, deadline_) - now(), 0);
    poll(watched.data(), watched.size(), static_cast<int>(timeout));

    if (watched[0].revents != 0) hear_sandbox();
    if ((watched[1].revents & POLLIN) != 0) {
      auto fatal = job_.bundle.boundary == BoundaryKind::gvisor
                       ? denials_.answer_launcher(listener_.get())
                       : denials_.answer(listener_.get(), job_.paths);
      if (fatal) kill_for(EndReason::syscall, std::move(*fatal));
      if ((watched[1].revents & POLLHUP) != 0) listener_.reset();
    } else if (watched[1].revents != 0) {
      listener_.reset();  // no process is left that could call
    }
    if (watched[2].revents != 0) stop(EndReason::stopped, job_.stop_requests.check().value_or(""));
    if (watched[7].revents != 0) {
      if (const auto heard = job_.companion->attend(); !heard)
        stop(EndReason::stopped, heard.error().message);
    }
    for (std::size_t index = 0; index < streams_.size(); ++index) {
      const short at_sink = watched[5 + index].revents;
      if (watched[3 + index].revents != 0 || at_sink != 0) relay(streams_[index]);
      if ((at_sink & (POLLERR | POLLHUP)) != 0 && !state_->first_end)
        stop(EndReason::stopped, "the reader of its output has gone");
    }
    if (now() >= next_sample_ && !state_->is_over()) sample();
  }

  void hear_sandbox() {
    const bool had_ended = state_->first_end.has_value();
    state_ = &job_.sandbox.hear();
    if (state_->was_killed_for_call && !std::exchange(has_heard_of_kill_, true)) {
      kill_for(EndReason::syscall, state_->fatal_call
                                       ? denials_.note_fatal(*state_->fatal_call)
                                       : fmt::format("a process {}", ended_by_sigsys));
    }
    if (had_ended || !state_->first_end) return;
    clock_gettime(CLOCK_REALTIME, &first_end_);
    // The other processes get no signal, so that one that is writing a file can finish it.
    if (!stop_) deadline_ = std::min(deadline_, now() + limits_.grace.milliseconds);
  }

  // True if there may be more to read at once.
  bool relay(const Stream& stream) {
    const ssize_t length = read(stream.source.get(), buffer_.data(), buffer_.size());
    if (length == 0) stream.source.reset();
    if (length > 0) {
      const std::uint64_t room = limits_.log.bytes - std::min(log_, limits_.log).bytes;
      stream.sink.add({buffer_.data(), std::min(static_cast<std::size_t>(length), room)});
      log_.bytes += static_cast<std::size_t>(length);
      if (log_ > limits_.log) {
        stop(EndReason::log,
             fmt::format("it printed more than `log` ({})", to_string(limits_.log)));
      }
    }
    if (const auto flushed = stream.sink.flush(); !flushed)
      stop(EndReason::stopped, flushed.error().message);
    return length > 0;
  }

  void drain_streams() {
    for (const Stream& stream : streams_) {
      // The second test bounds this even if a writer could not be killed.
      while (stream.source && relay(stream) && log_ <= limits_.log) {
      }
      stream.sink.end_of_stream();
    }
  }

  void sample() {
    bool growing = false;
    for (FolderGauge& gauge : gauges_) growing |= gauge.sample();
    std::vector<LimitEvent> passed;
    for (const FolderGauge& gauge : gauges_) gauge.add_events(passed);
    if (!passed.empty()) kill_for(EndReason::folder, overfilled(passed.front()));
    next_sample_ = now() + (growing ? 1 : sample_interval);
    if (!is_over_ && now() < last_measured_ + sample_interval) return;

    last_measured_ = now();
    used_ = job_.sandbox.usage();
    if (denials_.may_miss_kill() && !is_over_) denials_.ask_witness(listener_.get());
    if (used_.out_of_memory) {
      kill_for(EndReason::memory, used_.outer_memory ? sandbox::outer_limit_met(used_).value_or("")
                                                     : fmt::format("it ran out of `memory` ({})",
                                                                   to_string(limits_.memory)));
    }
    if (used_.cpu_time > limits_.cpu_time) {
      stop(EndReason::cpu_time,
           fmt::format("it used more than `cpu_time` ({})", to_string(limits_.cpu_time)));
    }
    if (const auto allowed = job_.may_continue ? job_.may_continue() : Result<>(); !allowed) {
      stop(EndReason::stopped, allowed.error().message);
    }
  }

  // TERM now, and KILL after the grace. The first reason stands.
  void stop(EndReason reason, std::string detail) {
    if (stop_) return;
    stop_ = Termination{reason, {}, {}, std::move(detail)};
    if (job_.companion != nullptr) job_.companion->wind_down();
    if (!is_over_) job_.sandbox.terminate();
    deadline_ = now() + limits_.grace.milliseconds;
  }

  void stop_for_time() {
    stop(EndReason::time, fmt::format("it ran past `time` ({})", to_string(limits_.time)));
  }

  // No grace, and no TERM that the job could handle: a sampled limit would hold nothing back.
  void kill_for(EndReason reason, std::string detail) {
    if (!stop_ && job_.companion != nullptr) job_.companion->wind_down();
    if (!stop_) stop_ = Termination{reason, {}, {}, std::move(detail)};
    deadline_ = now();
  }

  [[nodiscard]] std::vector<LimitEvent> limit_events() const {
    const auto in_ms = [](Duration duration) {
      return static_cast<std::uint64_t>(duration.milliseconds);
    };
    std::vector<LimitEvent> events;
    if (const auto& outer = used_.outer_memory) {
      events.push_back(
          {"outer_memory", outer->allowed, used_.peak_memory.bytes, "bytes", outer->cgroup});
    } else if (used_.out_of_memory) {
      events.push_back({"memory", limits_.memory.bytes, used_.peak_memory.bytes, "bytes"});
    }
    if (const auto& outer = used_.outer_processes) {
      events.push_back(
          {"outer_processes", outer->allowed, used_.peak_processes, "processes", outer->cgroup});
    } else if (used_.out_of_processes) {
      // The kernel's peak may count the fork that it refused.
      events.push_back({"processes", limits_.processes,
                        std::min(used_.peak_processes, limits_.processes), "processes"});
    }
    if (stop_ && stop_->reason == EndReason::time)
      events.push_back({"time", in_ms(limits_.time), in_ms(wall_), "ms"});
    if (used_.cpu_time > limits_.cpu_time) {
      events.push_back({"cpu_time", in_ms(limits_.cpu_time), in_ms(used_.cpu_time), "ms"});
    }
    if (log_ > limits_.log) events.push_back({"log", limits_.log.bytes, log_.bytes, "bytes"});
    for (const FolderGauge& gauge : gauges_) gauge.add_events(events);
    return events;
  }

  Observation observation(const Result<std::optional<sandbox::ProcessEnd>>& end, bool is_accounted_for) {
    Observation seen{
        .termination = own_end(end.value_or(std::nullopt)),
        .denials = denials_.listed(),
        .unlisted_denials = denials_.unlisted(),
        .limit_events = limit_events(),
        .usage = {wall_, used_.cpu_time, used_.peak_memory, used_.peak_processes, log_},
        .job_has_own_filter = denials_.job_has_own_filter(),
        .interruption = {state_->survivors, first_end_}};
    seen.interruption.survivors.is_incomplete |= has_unlisted_survivors_;
    if (stop_) {
      seen.termination.reason = stop_->reason;
      seen.termination.detail = stop_->detail;
    } else if (!is_accounted_for) {
      seen.termination.reason = EndReason::uncertain;
      seen.termination.detail = "the sandbox ended before the job did";
    } else if (used_.outer_processes) {
      seen.termination.detail += fmt::format(" after {}", sandbox::outer_limit_met(used_).value_or(""));
    }
    if (!end) seen.all_gone = Failure(end.error());
    return seen;
  }

  const WatchedJob& job_;
  const Limits& limits_;
  JobState before_news_;
  const JobState* state_ = &before_news_;
  Fd listener_;
  bool has_witness_;
  DenialLedger denials_;
  std::array<Stream, 2> streams_;
  std::vector<FolderGauge> gauges_;
  std::int64_t started_;
  std::int64_t deadline_;
  std::int64_t next_sample_;
  std::int64_t last_measured_ = started_;
  std::optional<Termination> stop_;
  bool has_heard_of_kill_ = false;
  bool has_unlisted_survivors_ = false;
  timespec first_end_{};
  bool is_over_ = false;
  Duration wall_{};
  Size log_;
  sandbox::ResourceUsage used_;
  std::array<char, 16384> buffer_{};
};

}  // namespace

Result<Observation> start_and_watch(const WatchedJob& job) {
  const std::int64_t started = now();
  sandbox::StartedJob handle = TRY(job.sandbox.start());
  if (job.once_started) job.once_started();
  return Watch(job, std::move(handle), started).run();
}

}  // namespace policyc::supervisor
