#include "runtime/gateway/core/cluster.h"

#include <algorithm>

#include "runtime/gateway/core/access.h"
#include "runtime/gateway/store/warnings.h"
#include "runtime/home/private_files.h"

namespace policyc::gateway {
namespace {

constexpr std::string_view database_is_away =
    "busy: the cluster's database cannot be used now; try again later";
constexpr Duration member_opening_patience = seconds(2);
constexpr Duration member_check_interval = seconds(2);
constexpr Duration cluster_warning_interval = seconds(10);

}  // namespace

Result<std::unique_ptr<Cluster>> Cluster::open(const Offers& offers, const std::string& address) {
  const cluster::Settings& settings = offers.config.cluster.value();
  TRY(cluster::read_database_address(settings.database_file));
  cluster::MemberLink link = TRY(cluster::MemberLink::open(settings.secret_file, offers.host));
  for (const std::string& path : {settings.database_file, settings.secret_file})
    TRY(remember_private_key(offers.config.home, path));
  auto opened = std::make_unique<Cluster>(offers, address, TRY(cluster::enrol(offers.config.state)),
                                          std::move(link));
  TRY(opened->copies.clear());
  return opened;
}

Cluster::Cluster(const Offers& offers, const std::string& address, cluster::Enrolment enrolment,
                 cluster::MemberLink member_link)
    : database(offers.config.cluster.value().database_file),
      link(std::move(member_link)),
      membership(database, offers.config.home, offers.config.state, std::move(enrolment),
                 offers.host_key, address, offers.config.cluster.value().lost_after),
      copies(database, offers.config.state) {}

std::optional<Reply> Cluster::lack_of_lease() const {
  return membership.has_lease() ? std::nullopt
                                : std::optional(refusal(Outcome::busy, database_is_away));
}

// An outage fails every call in the same way.
void Cluster::warn_seldom(std::string message) {
  if (monotonic_time() < next_warning_.load()) return;
  next_warning_ = monotonic_time() + cluster_warning_interval;
  warn(std::move(message));
}

Error Cluster::for_callers(const Error& error) {
  if (error.kind != ErrorKind::unavailable) return error;
  warn_seldom(error.text());
  return {.message = std::string(database_is_away), .kind = ErrorKind::unavailable};
}

Reply Cluster::refusal_for(const Error& error) {
  if (error.kind == ErrorKind::unavailable)
    return refusal(Outcome::busy, for_callers(error).message);
  warn(error.text());
  return refusal(Outcome::failed,
                 "what the cluster keeps cannot be read; the gateway's log says why");
}

std::expected<std::vector<cluster::SharedJob>, Reply> Cluster::list_jobs(
    const Caller& caller, cluster::JobFilter filter) {
  filter.tenants = caller.is_reviewer ? caller.reviewed_tenants : std::vector{caller.tenant};
  std::vector<cluster::SharedJob> seen;
  for (bool has_more = true; has_more && seen.size() < filter.limit;) {
    auto page = cluster::list_jobs(database, filter);
    if (!page) return std::unexpected(refusal_for(page.error()));
    has_more = page->size() == filter.limit;
    for (cluster::SharedJob& job : *page) {
      filter.before = {job.record.created, job.record.id};
      if (seen.size() < filter.limit && !access_refusal(job.record, caller))
        seen.push_back(std::move(job));
    }
  }
  return seen;
}

std::expected<std::vector<cluster::Member>, Reply> Cluster::members_with_sessions(
    const Caller& caller) {
  auto sessions = list_jobs(caller, {.only_unended = true, .only_sessions = true});
  if (!sessions) return std::unexpected(std::move(sessions.error()));
  std::vector<cluster::Member> members;
  for (const cluster::SharedJob& session : *sessions) {
    if (session.is_owner_up && session.owner.id != membership.id() &&
        std::ranges::count(members, session.owner.id, &cluster::Member::id) == 0)
      members.push_back(session.owner);
  }
  return members;
}

std::optional<Reply> Cluster::detour_for(const Caller& caller, const std::string& id) {
  if (!is_job_id(id)) return std::nullopt;
  const auto found = cluster::find_job(database, id);
  if (!found) return refusal_for(found.error());
  const std::optional<cluster::SharedJob>& job = *found;
  if (!job || has_ended(job->record.state) || job->owner.id == membership.id() ||
      access_refusal(job->record, caller))
    return std::nullopt;
  return detour_to_owner(*job);
}

Reply detour_to_owner(const cluster::SharedJob& job) {
  Reply reply = refusal(Outcome::busy,
                        "busy: the gateway that has this job does not answer; try again later");
  if (job.is_owner_up) reply.detour = {{job.owner}};
  return reply;
}

// Sending a proposal twice is harmless, since only one member can claim it.
std::optional<Reply> Cluster::follow_detours(
    Placement placement, const std::function<std::optional<Detour>(Placement)>& answer_here,
    const std::function<Delivery(const cluster::Member&, std::optional<Placement>)>& send) {
  for (auto detour = answer_here(placement); detour; detour = answer_here(Placement::here)) {
    for (const cluster::Member& member : detour->members) {
      const Delivery delivery = send(member, detour->new_work);
      if (delivery == Delivery::unanswered && !detour->is_repeatable) {
        return refusal(Outcome::failed,
                       "the gateway that has this session took the call and did not answer, so it "
                       "may have been "
                       "carried out; only a step with a correlation_id is safe to repeat");
      }
      if (delivery == Delivery::answered || !detour->new_work) return std::nullopt;
      membership.note_full(member);
    }
  }
  return std::nullopt;
}

Result<net::Head> Cluster::call(const cluster::Member& member, HttpRequest request,
                                const BodySink& sink, const std::function<bool()>& is_abandoned) {
  const HttpClient client = TRY(link.client_for(member));
  request.patience = member_opening_patience;
  request.keeps_waiting = [&, due = monotonic_time() + member_check_interval]() mutable {
    if (is_abandoned()) return false;
    if (monotonic_time() < due) return true;
    due = monotonic_time() + member_check_interval;
    return cluster::may_be_up(database, member);
  };
  ++calls_made_;
  ++calls_under_way_;
  Result<net::Head> head = client.call(request, sink);
  --calls_under_way_;
  if (!head && !is_abandoned() && head.error().kind != ErrorKind::conflict)
    warn_seldom(fmt::format("the member at {}: {}", member.address, head.error().message));
  return head;
}

}  // namespace policyc::gateway
