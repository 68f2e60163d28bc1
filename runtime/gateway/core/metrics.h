// The gateway's figures, in the text format of Prometheus.
#pragma once

#include <array>
#include <map>
#include <mutex>
#include <string>

#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

// The lines that come before a family's samples. `name` lacks the prefix "policygate_".
std::string metric_family(std::string_view name, std::string_view type, std::string_view help);

// Those with a policy and a tenant as labels. Any thread may use them.
class LabelledMetrics {
 public:
  void note_start(const JobRecord& record);
  void note_end(const JobRecord& record, bool is_accepted);
  void note_step(const JobRecord& record, Duration took);
  [[nodiscard]] std::string text();

 private:
  static constexpr std::array bucket_bounds{0.005, 0.025, 0.1,   0.5,    2.5,
                                            10.0,  60.0,  300.0, 1800.0, 14400.0};

  struct Histogram {
    std::array<std::uint64_t, bucket_bounds.size()> buckets{};  // each counts all up to its bound
    std::uint64_t count = 0;
    double sum = 0;
  };
  using Histograms = std::map<std::string, Histogram>;  // by their labels

  static void observe(Histograms& histograms, const JobRecord& record, Duration took);
  static std::string text_of(std::string_view name, std::string_view help,
                             const Histograms& histograms);

  std::mutex mutex_;
  Histograms waits_;
  Histograms durations_;
  Histograms steps_;
  std::map<std::string, std::uint64_t> results_;
};

}  // namespace policyc::gateway
