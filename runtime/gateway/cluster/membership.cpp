#include "runtime/gateway/cluster/membership.h"

#include <unistd.h>

#include <array>
#include <climits>

#include "runtime/base/text.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/log_reader.h"
#include "runtime/gateway/database/schema.h"
#include "runtime/gateway/store/event_log.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway::cluster {

void describe(auto& field, Enrolment& enrolment) {
  field("format", enrolment.format);
  field("cluster", enrolment.cluster);
  field("instance", enrolment.instance);
}

namespace {

constexpr Duration longest_lease = seconds(5);
constexpr int beats_per_lease = 5;
constexpr Duration rejoining_interval{200};

Result<> save_enrolment(const StateFolder& state, const Enrolment& enrolment) {
  return replace_file_durably(state.enrolment(), canonical_json(encode(enrolment)) + "\n", 0600);
}

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> name{};
  gethostname(name.data(), name.size() - 1);
  return printable(name.data());
}

// A home that was put back from an old copy has forgotten which approvals it has used.
Result<> check_log_reaches(const Home& home, std::uint64_t sequence, const std::string& digest) {
  if (sequence == 0) return {};
  std::optional<bool> agrees;
  bool has_later = false;
  TRY(evidence::for_each_line_backwards(home, [&](std::string_view line, Size /*length*/) {
    const std::uint64_t number = evidence::sequence_in(line).value_or(0);
    if (number <= sequence) agrees = number == sequence && digest_of(line).hex() == digest;
    has_later = number > sequence;
    return agrees ? evidence::Reading::stop : evidence::Reading::go_on;
  }));
  // With only later records, it has been pruned.
  if (agrees.value_or(has_later)) return {};
  return with_advice(
      fail("this home's evidence log lacks record {}, which the cluster has seen", sequence),
      "give this member a new home");
}

Failure replaced_by_another() {
  return with_advice(fail("another gateway has joined with this host key"),
                     "give each member a home of its own");
}

}  // namespace

Result<Enrolment> enrol(const StateFolder& state) {
  Enrolment enrolment;
  if (path_exists(state.enrolment())) {
    const Json json =
        TRY(within(state.enrolment(), parse_json(TRY(read_file(state.enrolment(), kibibytes(4))))));
    TRY(within(state.enrolment(), check_format(json, enrolment.format)));
    enrolment = TRY(within(state.enrolment(), decode<Enrolment>(json)));
  } else if (path_exists(state.jobs()) && !TRY(list_folder(state.jobs())).empty()) {
    return with_advice(
        fail("{} has jobs that a cluster would not know, and could run again", state.path),
        "to join one, name a new `state` folder");
  }
  enrolment.instance =
      std::max(enrolment.instance + 1,
               static_cast<std::uint64_t>(current_time().time_since_epoch().count()));
  TRY(save_enrolment(state, enrolment));
  return enrolment;
}

Membership::Membership(Database& database, const Home& home, StateFolder state, Enrolment enrolment,
                       PublicKey host_key, std::string address, Duration lost_after)
    : database_(database),
      home_(home),
      state_(std::move(state)),
      enrolment_(std::move(enrolment)),
      host_key_(host_key),
      id_(host_key.id()),
      address_(std::move(address)),
      lost_after_(lost_after),
      lease_(std::min(longest_lease, lost_after / 2)),
      exchange_(home) {
  database_.suspend();
}

Result<> Membership::join() {
  Connection& connection = connection_.emplace(TRY(database_.connect()));
  TRY(migrate(connection));
  const std::string cluster = TRY(connection.run("select id from cluster")).at(0).text(0);
  if (enrolment_.cluster.empty()) {
    TRY(save_enrolment(state_, {.cluster = cluster, .instance = enrolment_.instance}));
    enrolment_.cluster = cluster;
  } else if (enrolment_.cluster != cluster) {
    return with_advice(fail("this is not the database that this member joined, so it does not know "
                            "which jobs have run"),
                       "restore that one, or give this member a new home");
  }
  for (const Row& known : TRY(connection.run(
           "select log_sequence, log_digest, is_revoked from members where id = $1", {id_}))) {
    if (known.flag(2)) return with_advice(fail("its host key is revoked"), "give it a new home");
    TRY(check_log_reaches(home_, known.number(0), known.text(1)));
  }
  const Rows joined = TRY(connection.run(
      "insert into members as m (id, host_key, name, address, instance, lease, lost_after) "
      "values ($1, $2, $3, $4, $5, $6, $7) on conflict (id) do update set name = $3, address = $4, "
      "instance = $5, lease = $6, lost_after = $7, is_serving = false "
      "where m.instance <= $5 and not m.is_revoked returning (select revocations from cluster)",
      {id_, host_key_.pem(), host_name(), address_, enrolment_.instance, lease_, lost_after_}));
  if (joined.empty()) return replaced_by_another();
  exchange_.start_again();
  TRY(exchange_.exchange(connection, joined[0].number(0)));
  // Only now, so that a member which cannot get this far is given up in time.
  TRY(connection.run("update members set seen = now(), is_lost = is_revoked where id = $1", {id_}));
  database_.resume();
  TRY(hooks_.on_join());
  joined_ = monotonic_time();
  log_event("joined", {{"member", id_}, {"cluster", cluster}});
  return {};
}

Result<> Membership::beat() {
  if (!connection_) TRY(join());
  const Instant sent = monotonic_time();
  const Room room = hooks_.room();
  const LogHead head = evidence::read_saved_head(home_).value_or(evidence::SavedHead{}).head;
  // A beat that a crash undoes is no loss, so it does not wait for the disk.
  const Rows news = TRY(connection_->run(
      "update members set seen = now(), is_serving = true, takes_work = $3, free_jobs = $4, "
      "free_sessions = $5, revocations = $6, log_sequence = greatest(log_sequence, $7), "
      "log_digest = case when $7 > log_sequence then $8 else log_digest end "
      "where id = $1 and instance = $2 returning is_lost, (select revocations from cluster), "
      "set_config('synchronous_commit', 'off', true)",
      {id_, enrolment_.instance, room.takes_work, room.jobs, room.sessions, exchange_.in_force(),
       head.sequence, head.digest.hex()}));
  if (news.empty()) return replaced_by_another();
  if (news[0].flag(0)) return fail("the others have given this member up");
  TRY(exchange_.exchange(*connection_, news[0].number(1)));
  revocations_ = exchange_.in_force();
  std::vector<std::pair<Member, Room>> others;
  for (const Row& row :
       TRY(connection_->run("select id, address, free_jobs, free_sessions from members m "
                            "where not is_lost and is_up(m) and takes_work and id <> $1 "
                            "order by free_jobs = 0, free_sessions = 0, random() limit 8",
                            {id_})))
    others.push_back({{row.text(0), row.text(1)}, {row.number(2), row.number(3), true}});
  database_.resume();
  lease_end_ = sent + lease_;
  {
    const std::scoped_lock lock(mutex_);
    others_ = std::move(others);
  }
  hooks_.on_beat(sent > joined_ + (2 * lease_));
  return {};
}

void Membership::keep_beating() {
  std::string last_failure;
  std::unique_lock lock(mutex_);
  while (!is_leaving_) {
    ++begun_beats_;
    is_beat_wanted_ = false;
    lock.unlock();
    const Result<> beaten = beat();
    if (!beaten) {
      connection_.reset();
      database_.suspend();
      // An outage ends the lease only in its time, so a short one interrupts no session.
      if (beaten.error().kind != ErrorKind::unavailable) lease_end_ = Instant{};
      if (beaten.error().text() != last_failure)
        warn("this member takes no work: " + beaten.error().text());
    }
    last_failure = beaten ? "" : beaten.error().text();
    lock.lock();
    ++ended_beats_;
    changed_.notify_all();
    changed_.wait_for(lock, beaten ? lease_ / beats_per_lease : rejoining_interval,
                      [&] { return is_leaving_ || (beaten && is_beat_wanted_); });
  }
}

void Membership::start(MemberHooks hooks) {
  hooks_ = std::move(hooks);
  thread_ = std::thread([this] { keep_beating(); });
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, database_patience, [&] { return ended_beats_ > 0; });
}

void Membership::hear_news() {
  std::unique_lock lock(mutex_);
  is_beat_wanted_ = true;
  changed_.notify_all();
  changed_.wait_for(lock, database_patience,
                    [&, next = begun_beats_ + 1] { return ended_beats_ >= next || is_leaving_; });
}

void Membership::leave() {
  {
    const std::scoped_lock lock(mutex_);
    is_leaving_ = true;
    changed_.notify_all();
  }
  if (!thread_.joinable()) return;
  thread_.join();
  // One more beat records the log's last head.
  if (connection_ && beat()) {
    std::ignore =
        connection_->run("update members set is_serving = false where id = $1 and instance = $2",
                         {id_, enrolment_.instance});
  }
  lease_end_ = Instant{};
}

std::vector<Member> Membership::members_with_room(bool is_session, bool needs_free_slot) {
  constexpr std::size_t most_tries = 3;
  const std::scoped_lock lock(mutex_);
  std::vector<Member> found;
  for (const auto& [member, room] : others_) {
    const bool has_slot = (is_session ? room.sessions : room.jobs) > 0;
    if (found.size() < most_tries && (has_slot || !needs_free_slot)) found.push_back(member);
  }
  return found;
}

void Membership::note_full(const Member& member) {
  const std::scoped_lock lock(mutex_);
  for (auto& [other, room] : others_) {
    if (other.id == member.id) room = {};
  }
}

bool may_be_up(Database& database, const Member& member) {
  const auto row =
      database.run_for_row("select is_up(m) from members m where id = $1", {member.id});
  return !row || row->flag(0);
}

}  // namespace policyc::gateway::cluster
