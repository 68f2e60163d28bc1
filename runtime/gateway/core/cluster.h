// What a gateway has because it is a member of a cluster. Any thread may use it.
#pragma once

#include <memory>

#include "runtime/gateway/cluster/member_link.h"
#include "runtime/gateway/cluster/membership.h"
#include "runtime/gateway/cluster/results.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/gateway/core/reply.h"

namespace policyc::gateway {

enum class Delivery : std::uint8_t { answered, unanswered, unsent };

class Cluster {
 public:
  // It does not reach the database yet. `address` is "HOST:PORT", where the others reach this
  // member.
  static Result<std::unique_ptr<Cluster>> open(const Offers& offers, const std::string& address);
  Cluster(const Offers& offers, const std::string& address, cluster::Enrolment enrolment,
          cluster::MemberLink member_link);

  // The refusal of whatever needs a lease, unless this member has one.
  [[nodiscard]] std::optional<Reply> lack_of_lease() const;

  void warn_seldom(std::string message);
  // The database's own words are for the operator, since they name its host and its user.
  Error for_callers(const Error& error);
  Reply refusal_for(const Error& error);

  // Those that `caller` may see, the newest first.
  std::expected<std::vector<cluster::SharedJob>, Reply> list_jobs(const Caller& caller,
                                                                  cluster::JobFilter filter);
  // The other members that have a session of the caller's tenant, and are up.
  std::expected<std::vector<cluster::Member>, Reply> members_with_sessions(const Caller& caller);
  // Nothing unless another member has this job, it has not ended, and `caller` may see it.
  std::optional<Reply> detour_for(const Caller& caller, const std::string& id);

  // Calls `answer_here`, and follows the detour that this gives with `send`. New work that no other
  // member takes stays here. Gives a reply only if it must replace that of `answer_here`.
  std::optional<Reply> follow_detours(
      Placement placement, const std::function<std::optional<Detour>(Placement)>& answer_here,
      const std::function<Delivery(const cluster::Member&, std::optional<Placement>)>& send);
  // It waits for as long as the member is up and `is_abandoned` is false. The operator hears of a
  // failure, unless `on_head` gave it the kind `conflict`.
  Result<net::Head> call(const cluster::Member& member, HttpRequest request, const BodySink& sink,
                         const std::function<bool()>& is_abandoned);
  [[nodiscard]] std::uint64_t calls_under_way() const { return calls_under_way_; }
  [[nodiscard]] std::uint64_t calls_made() const { return calls_made_; }

  cluster::Database database;
  cluster::MemberLink link;
  cluster::Membership membership;
  cluster::JobCopies copies;

 private:
  std::atomic<std::uint64_t> calls_under_way_ = 0;
  std::atomic<std::uint64_t> calls_made_ = 0;
  std::atomic<Instant> next_warning_{};
};

// For a job that another member has, and that has not ended.
Reply detour_to_owner(const cluster::SharedJob& job);

}  // namespace policyc::gateway
