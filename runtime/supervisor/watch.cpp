#include "runtime/supervisor/watch.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "runtime/supervisor/denials.h"
#include "runtime/supervisor/folder_gauge.h"

namespace policyc {
namespace {

constexpr std::int64_t sample_interval = 10;  // ms; 1 while a folder is growing

std::int64_t now() { return monotonic_time().milliseconds; }

struct Stream {
  Fd& source;
  LogSink& sink;
};

Termination own_end(const std::optional<ProcessEnd>& end) {
  if (!end) return {EndReason::uncertain, {}, {}, "the sandbox ended before the job did"};
  if (!end->signalled)
    return {EndReason::exited, end->code, {}, fmt::format("it exited with {}", end->code)};
  if (end->code == SIGSYS) {
    return {EndReason::syscall,
            {},
            SIGSYS,
            "it got SIGSYS, which is how the kernel kills a call through the i386 or x32 entry"};
  }
  const char* name = sigabbrev_np(end->code);
  return {EndReason::signalled,
          {},
          end->code,
          name != nullptr ? fmt::format("it was killed by SIG{}", name)
                          : fmt::format("it was killed by signal {}", end->code)};
}

class Watch {
 public:
  Watch(const WatchedJob& job, Fd listener, std::int64_t started)
      : job_(job),
        limits_(job.bundle.limits),
        listener_(std::move(listener)),
        denials_(job.bundle.filters[host_architecture()]),
        streams_{
            {{job.sealed.standard_output, job.output}, {job.sealed.standard_error, job.error}}},
        gauges_(job.sealed.writable.begin(), job.sealed.writable.end()),
        started_(started),
        deadline_(started + limits_.time.milliseconds),
        next_sample_(now() + 1) {
    for (const Stream& stream : streams_) fcntl(stream.source.get(), F_SETFL, O_NONBLOCK);
  }

  Observation run() {
    while (wait_for_events()) {
      if (now() >= next_sample_) sample();
      if (now() < deadline_) continue;
      if (stop_) break;
      stop_for_time();
    }
    const auto end = job_.sandbox.kill();
    // Init's clock is right even if this process was suspended.
    wall_ = !stop_ && end && *end ? (*end)->elapsed : Duration{now() - started_};
    is_over_ = true;
    drain_streams();
    sample();
    if (wall_ > limits_.time) stop_for_time();
    return observation(end);
  }

 private:
  // False once the job has ended.
  bool wait_for_events() {
    std::array<pollfd, 8> watched{{{job_.sandbox.end_descriptor(), POLLIN, 0},
                                   {listener_.get(), POLLIN, 0},
                                   {job_.stop_requests.descriptor(), POLLIN, 0}}};
    for (std::size_t index = 0; index < streams_.size(); ++index) {
      const auto& [source, sink] = streams_[index];
      watched[3 + index] = sink.is_backed_up() ? pollfd{sink.descriptor(), POLLOUT, 0}
                                               : pollfd{source.get(), POLLIN, 0};
      watched[5 + index] = {stop_ ? -1 : sink.descriptor(), 0, 0};  // only to notice a hang-up
    }
    watched[7] = {job_.companion != nullptr ? job_.companion->descriptor() : -1, POLLIN, 0};
    const std::int64_t timeout =
        std::max<std::int64_t>(std::min(next_sample_, deadline_) - now(), 0);
    poll(watched.data(), watched.size(), static_cast<int>(timeout));

    if ((watched[1].revents & POLLIN) != 0) {
      auto fatal = job_.bundle.boundary == Boundary::gvisor
                       ? denials_.answer_launcher(listener_.get())
                       : denials_.answer(listener_.get(), job_.paths);
      if (fatal) kill_for(std::move(*fatal));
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
      if (watched[3 + index].revents != 0) relay(streams_[index]);
      if ((watched[5 + index].revents & (POLLERR | POLLHUP)) != 0 && watched[0].revents == 0) {
        stop(EndReason::stopped, "the reader of its output has gone");
      }
    }
    return watched[0].revents == 0;
  }

  // True if there may be more to read at once.
  bool relay(const Stream& stream) {
    ssize_t length = -1;
    if (is_over_ || !stream.sink.is_backed_up()) {
      length = read(stream.source.get(), buffer_.data(), buffer_.size());
    }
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
    next_sample_ = now() + (growing ? 1 : sample_interval);
    if (!is_over_ && now() < last_measured_ + sample_interval) return;

    last_measured_ = now();
    used_ = job_.sandbox.usage();
    if (used_.out_of_memory) {
      stop(EndReason::memory,
           fmt::format("it ran out of `memory` ({})", to_string(limits_.memory)));
      deadline_ = now();  // a sampled limit holds nothing back during the grace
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

  // A `kill` rule gives no grace, and no TERM that the job could handle.
  void kill_for(std::string detail) {
    if (!stop_) stop_ = Termination{EndReason::syscall, {}, {}, std::move(detail)};
    deadline_ = now();
  }

  [[nodiscard]] std::vector<LimitEvent> limit_events() const {
    const auto in_ms = [](Duration duration) {
      return static_cast<std::uint64_t>(duration.milliseconds);
    };
    std::vector<LimitEvent> events;
    if (used_.out_of_memory)
      events.push_back({"memory", limits_.memory.bytes, used_.peak_memory.bytes, "bytes"});
    if (used_.out_of_processes) {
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

  Observation observation(const Result<std::optional<ProcessEnd>>& end) {
    Observation seen{
        .termination = own_end(end.value_or(std::nullopt)),
        .denials = denials_.listed(),
        .unlisted_denials = denials_.unlisted(),
        .limit_events = limit_events(),
        .usage = {wall_, used_.cpu_time, used_.peak_memory, used_.peak_processes, log_}};
    if (stop_) {
      seen.termination.reason = stop_->reason;
      seen.termination.detail = stop_->detail;
    }
    if (!end) seen.all_gone = Failure(end.error());
    return seen;
  }

  const WatchedJob& job_;
  const Limits& limits_;
  Fd listener_;
  DenialLedger denials_;
  std::array<Stream, 2> streams_;
  std::vector<FolderGauge> gauges_;
  std::int64_t started_;
  std::int64_t deadline_;
  std::int64_t next_sample_;
  std::int64_t last_measured_ = started_;
  std::optional<Termination> stop_;
  bool is_over_ = false;
  Duration wall_;
  Size log_;
  ResourceUsage used_;
  std::array<char, 16384> buffer_{};
};

}  // namespace

Result<Observation> start_and_watch(const WatchedJob& job) {
  const std::int64_t started = now();
  Fd listener = TRY(job.sandbox.start());
  if (job.once_started) job.once_started();
  return Watch(job, std::move(listener), started).run();
}

}  // namespace policyc
