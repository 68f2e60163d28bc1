#include "runtime/supervisor/limit_meter.h"

#include <algorithm>

#include <utility>
#include "runtime/base/text.h"

namespace policyc::supervisor {
namespace {

std::uint64_t sum_of(const sandbox::FolderAmount& amount) {
  return amount.size.bytes + amount.files;
}

std::uint64_t in_ms(Duration duration) { return static_cast<std::uint64_t>(duration.count()); }

std::string overfilled(const LimitEvent& event) {
  return fmt::format(
      "it put more in {} than is allowed there ({})", event.path,
      event.unit == "bytes" ? to_string(Size{event.allowed}) : count_of(event.allowed, "file"));
}

}  // namespace

std::optional<StopCause> LimitMeter::sample_folders() {
  auto sample = sandbox_.folder_usage();
  if (!sample) return StopCause{EndReason::stopped, sample.error().message, true};
  latest_.resize(sample->size());
  peaks_.resize(sample->size());
  is_growing_ = false;
  for (std::size_t index = 0; index < sample->size(); ++index) {
    const sandbox::FolderAmount& held = (*sample)[index].held;
    is_growing_ |= sum_of(latest_[index].held) < sum_of(held);
    peaks_[index] = {std::max(peaks_[index].size, held.size),
                     std::max(peaks_[index].files, held.files)};
  }
  latest_ = std::move(*sample);
  const std::vector<LimitEvent> passed = folder_events();
  if (passed.empty()) return std::nullopt;
  return StopCause{EndReason::folder, overfilled(passed.front()), true};
}

std::optional<StopCause> LimitMeter::sample_usage() {
  used_ = sandbox_.usage();
  if (is_ended_by_memory()) {
    return StopCause{EndReason::memory,
                     used_.outer_memory
                         ? outer_limit_met(used_).value_or("")
                         : fmt::format("it ran out of `memory` ({})", to_string(limits_.memory)),
                     true};
  }
  if (used_.cpu_time <= limits_.cpu_time) return std::nullopt;
  return StopCause{EndReason::cpu_time,
                   fmt::format("it used more than `cpu_time` ({})", to_string(limits_.cpu_time))};
}

std::string_view LimitMeter::take_printed(std::string_view bytes) {
  const std::uint64_t room = limits_.log.bytes - std::min(printed_, limits_.log).bytes;
  printed_.bytes += bytes.size();
  return bytes.substr(0, room);
}

std::optional<StopCause> LimitMeter::check_log() const {
  if (printed_ <= limits_.log) return std::nullopt;
  return StopCause{EndReason::log,
                   fmt::format("it printed more than `log` ({})", to_string(limits_.log))};
}

StopCause LimitMeter::out_of_time() const {
  return {EndReason::time, fmt::format("it ran past `time` ({})", to_string(limits_.time))};
}

Usage LimitMeter::usage(Duration wall) const {
  return {wall, used_.cpu_time, used_.peak_memory, used_.peak_processes, printed_};
}

bool LimitMeter::is_ended_by_memory() const {
  return is_session_ ? used_.is_over_memory || used_.outer_memory : used_.out_of_memory;
}

LimitEvent LimitMeter::memory_event() const {
  return {"memory", limits_.memory.bytes, used_.peak_memory.bytes, "bytes"};
}

// The kernel's peak may count the fork that it refused.
LimitEvent LimitMeter::processes_event() const {
  return {"processes", limits_.processes, std::min(used_.peak_processes, limits_.processes),
          "processes"};
}

std::vector<LimitEvent> LimitMeter::take_survived() {
  const auto refusals = sandbox_.count_refusals();
  if (refusals && std::exchange(refusals_, *refusals) == *refusals) return {};
  used_ = sandbox_.usage();
  std::vector<LimitEvent> events;
  if (used_.memory_kills > reported_.memory_kills) events.push_back(memory_event());
  if (used_.out_of_processes && !reported_.out_of_processes) events.push_back(processes_event());
  reported_ = used_;
  return events;
}

std::vector<LimitEvent> LimitMeter::events(Duration wall, bool ran_out_of_time) const {
  std::vector<LimitEvent> events;
  if (const auto& outer = used_.outer_memory) {
    events.push_back(
        {"outer_memory", outer->allowed, used_.peak_memory.bytes, "bytes", outer->cgroup});
  } else if (is_ended_by_memory()) {
    events.push_back(memory_event());
  }
  if (const auto& outer = used_.outer_processes) {
    events.push_back(
        {"outer_processes", outer->allowed, used_.peak_processes, "processes", outer->cgroup});
  } else if (used_.out_of_processes && !is_session_) {
    events.push_back(processes_event());
  }
  if (ran_out_of_time) events.push_back({"time", in_ms(limits_.time), in_ms(wall), "ms"});
  if (used_.cpu_time > limits_.cpu_time)
    events.push_back({"cpu_time", in_ms(limits_.cpu_time), in_ms(used_.cpu_time), "ms"});
  if (printed_ > limits_.log) events.push_back({"log", limits_.log.bytes, printed_.bytes, "bytes"});
  std::ranges::move(folder_events(), std::back_inserter(events));
  return events;
}

// One for each allowance that a folder was seen to pass.
std::vector<LimitEvent> LimitMeter::folder_events() const {
  std::vector<LimitEvent> events;
  for (std::size_t index = 0; index < latest_.size(); ++index) {
    const auto& [mount, allowed, held] = latest_[index];
    const sandbox::FolderAmount& peak = peaks_[index];
    const char* limit = mount->kind == MountKind::output ? "output" : "scratch";
    if (peak.size > allowed.size)
      events.push_back({limit, mount->size.bytes, peak.size.bytes, "bytes", mount->path});
    if (peak.files > allowed.files)
      events.push_back({limit, allowed.files, peak.files, "files", mount->path});
  }
  return events;
}

}  // namespace policyc::supervisor
