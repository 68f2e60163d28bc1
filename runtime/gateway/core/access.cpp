#include "runtime/gateway/core/access.h"

#include <algorithm>

#include "runtime/base/path.h"

namespace policyc::gateway {
namespace {

// A result can show all that its job could reach. Paths are compared, since an alias is one
// caller's own.
bool may_share(const JobRecord& record, const Caller& caller) {
  if (caller.is_reviewer || record.caller == caller.name) return true;
  const auto is_offered = [&](const std::string& path) {
    return std::ranges::any_of(caller.folders,
                               [&](const auto& own) { return is_within(path, own.second); });
  };
  return std::ranges::count(caller.policies, record.policy) > 0 &&
         std::ranges::all_of(record.folders, is_offered);
}

}  // namespace

Reply no_such_job() { return refusal(Outcome::not_found, "you have no job with this id"); }

Reply result_is_gone() {
  return refusal(Outcome::conflict,
                 "a job with this correlation_id has run, and its result is no longer kept; use a "
                 "new correlation_id to run another");
}

std::optional<Reply> access_refusal(const JobRecord& record, const Caller& caller) {
  if (!caller.sees_tenant(record.tenant)) return no_such_job();
  if (may_share(record, caller)) return std::nullopt;
  return refusal(
      Outcome::forbidden,
      "this is another caller's job, and uses a policy or folder that is not offered to you; "
      "give your own job a new correlation_id");
}

}  // namespace policyc::gateway
