#include "runtime/gateway/core/metrics.h"

#include <fmt/format.h>
#include <algorithm>

namespace policyc::gateway {
namespace {

// Both names were checked with the configuration, so neither needs an escape.
std::string labels_of(const JobRecord& record) {
  return fmt::format(R"(policy="{}",tenant="{}")", record.policy, record.tenant);
}

}  // namespace

std::string metric_family(std::string_view name, std::string_view type, std::string_view help) {
  return fmt::format("# HELP policygate_{0} {1}\n# TYPE policygate_{0} {2}\n", name, help, type);
}

void LabelledMetrics::observe(Histograms& histograms, const JobRecord& record, Duration took) {
  const double value = std::chrono::duration<double>(std::max(took, Duration{})).count();
  Histogram& histogram = histograms[labels_of(record)];
  for (std::size_t index = 0; index < bucket_bounds.size(); ++index) {
    if (value <= bucket_bounds[index]) ++histogram.buckets[index];
  }
  ++histogram.count;
  histogram.sum += value;
}

void LabelledMetrics::note_start(const JobRecord& record) {
  const std::scoped_lock lock(mutex_);
  observe(waits_, record, current_time() - record.created);
}

void LabelledMetrics::note_end(const JobRecord& record, bool is_accepted) {
  const std::scoped_lock lock(mutex_);
  observe(durations_, record, current_time() - record.created);
  ++results_[fmt::format(R"({},state="{}",accepted="{}")", labels_of(record), name_in(record.state),
                         is_accepted)];
}

void LabelledMetrics::note_step(const JobRecord& record, Duration took) {
  const std::scoped_lock lock(mutex_);
  observe(steps_, record, took);
}

std::string LabelledMetrics::text_of(std::string_view name, std::string_view help,
                                     const Histograms& histograms) {
  std::string text = metric_family(name, "histogram", help);
  for (const auto& [labels, histogram] : histograms) {
    for (std::size_t index = 0; index < bucket_bounds.size(); ++index)
      text += fmt::format("policygate_{}_bucket{{{},le=\"{}\"}} {}\n", name, labels,
                          bucket_bounds[index], histogram.buckets[index]);
    text += fmt::format(
        "policygate_{0}_bucket{{{1},le=\"+Inf\"}} {2}\n"
        "policygate_{0}_sum{{{1}}} {3}\n"
        "policygate_{0}_count{{{1}}} {2}\n",
        name, labels, histogram.count, histogram.sum);
  }
  return text;
}

std::string LabelledMetrics::text() {
  const std::scoped_lock lock(mutex_);
  std::string text =
      metric_family("results_total", "counter", "Jobs and sessions that have ended.");
  for (const auto& [labels, count] : results_)
    text += fmt::format("policygate_results_total{{{}}} {}\n", labels, count);
  return text + text_of("job_wait_seconds", "Time from a proposal to its start.", waits_) +
         text_of("job_duration_seconds", "Time from a proposal to its end.", durations_) +
         text_of("step_duration_seconds", "Time that a call for a step took.", steps_);
}

}  // namespace policyc::gateway
