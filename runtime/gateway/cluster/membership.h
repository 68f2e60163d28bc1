// One gateway's place in a cluster. A thread tells the database every second that the gateway is
// there, and hears the news: revocations, and which other members have room.
//
// Each answer is a lease of a few seconds. Without one the gateway takes no job, starts none and
// takes no step, because it might be missing a revocation, or the others might have given it up.
#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <thread>

#include "runtime/gateway/cluster/member.h"
#include "runtime/gateway/cluster/revocations.h"
#include "runtime/gateway/store/state_folder.h"

namespace policyc::gateway::cluster {

// What ties a state folder to one database. It is the file `cluster` there.
struct Enrolment {
  std::int64_t format = 1;
  std::string cluster{};  // the database's id, from the first time that it joined
  std::uint64_t instance = 0;
};

// For each start of a member. Fails if the folder has jobs from before it was in a cluster.
Result<Enrolment> enrol(const StateFolder& state);

struct Room {
  std::uint64_t jobs = 0;  // free slots
  std::uint64_t sessions = 0;
  bool takes_work = false;  // if only into its queue
};

// The thread calls these.
struct MemberHooks {
  std::function<Room()> room;
  // Before the first lease, and again whenever the database may have missed something of ours.
  std::function<Result<>()> on_join;
  // With a lease. A member that has only just joined cannot tell whether the others were silent,
  // or the database was away.
  std::function<void(bool can_judge_others)> on_beat;
};

// Any thread may use it.
class Membership {
 public:
  Membership(Database& database, const Home& home, StateFolder state, Enrolment enrolment,
             PublicKey host_key, std::string address, Duration lost_after);
  ~Membership() { leave(); }

  // Returns after the first try at joining.
  void start(MemberHooks hooks);
  void leave();

  [[nodiscard]] const std::string& id() const { return id_; }
  [[nodiscard]] Standing standing() const { return {id_, enrolment_.instance, revocations_}; }
  [[nodiscard]] bool has_lease() const { return monotonic_time() < lease_end_.load(); }
  // Returns once the news has been heard afresh, or that has failed.
  void hear_news();

  // A few, in no order, as they were at most a second ago.
  std::vector<Member> members_with_room(bool is_session, bool needs_free_slot);
  void note_full(const Member& member);

 private:
  Result<> join();
  Result<> beat();
  void keep_beating();

  Database& database_;
  Home home_;
  StateFolder state_;
  Enrolment enrolment_;
  PublicKey host_key_;
  std::string id_;
  std::string address_;
  Duration lost_after_;
  Duration lease_;
  std::atomic<Instant> lease_end_{};
  std::atomic<std::uint64_t> revocations_ = 0;

  // Only the thread uses these.
  MemberHooks hooks_;
  std::optional<Connection> connection_;
  RevocationExchange exchange_;
  Instant joined_{};

  std::mutex mutex_;  // guards the rest
  std::condition_variable changed_;
  std::vector<std::pair<Member, Room>> others_;
  std::uint64_t begun_beats_ = 0;
  std::uint64_t ended_beats_ = 0;
  bool is_beat_wanted_ = false;
  bool is_leaving_ = false;
  std::thread thread_;
};

// False only if the database says that it is not.
bool may_be_up(Database& database, const Member& member);

}  // namespace policyc::gateway::cluster
