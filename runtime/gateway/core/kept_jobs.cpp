#include "runtime/gateway/core/kept_jobs.h"

#include <cstdio>

namespace policyc {

void KeptJobs::add(const JobRecord& record) {
  by_tenant_[record.tenant].push_back({record.id, record.ended.value_or(record.created)});
}

std::vector<std::string> KeptJobs::take_surplus() {
  const Timestamp cutoff{current_time().unix_milliseconds - config_.keep_for.milliseconds};
  std::vector<std::string> paths;
  for (auto& [tenant, entries] : by_tenant_) {
    while (entries.size() > config_.keep_jobs || (!entries.empty() && entries[0].ended < cutoff)) {
      const JobFolder folder(config_, entries.front().id);
      std::string dropped = folder.path + std::string(dropped_suffix);
      if (std::rename(folder.path.c_str(), dropped.c_str()) == 0)
        paths.push_back(std::move(dropped));
      entries.pop_front();
    }
  }
  return paths;
}

}  // namespace policyc
