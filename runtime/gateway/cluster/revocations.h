// Revoked keys and bundles, and invalidated jobs. What any member's home has, the database gets,
// and from there every other home. None is ever taken back, so their order does not matter.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "runtime/base/json_fields.h"
#include "runtime/gateway/database/database.h"
#include "runtime/home/home.h"

namespace policyc::gateway::cluster {

enum class Revoked : std::uint8_t { key, bundle, job };

constexpr auto names_of(Revoked /*value*/) { return choices("key", "bundle", "job"); }

struct Revocation {
  Revoked kind = Revoked::key;
  std::string subject;
  std::string detail{};  // a key's PEM, or a job's tenant and the digests of its layers
};

void describe(auto& field, Revocation& revocation) {
  field("kind", revocation.kind);
  field("subject", revocation.subject);
  field("detail", revocation.detail);
}

// It writes to the evidence log, so it is not for a gateway's own process: another thread that so
// much as read the log's head would release the log's lock.
Result<> record_revocations(const Home& home, const std::vector<Revocation>& revocations);

Result<> put_revocation(Database& database, const Revocation& revocation);

// Only one thread may use it.
class RevocationExchange {
 public:
  explicit RevocationExchange(Home home) : home_(std::move(home)) {}

  // Sends the home's new ones, and puts the cluster's into force. `count` is how many that has.
  Result<> exchange(Connection& connection, std::uint64_t count);
  // For a database that may have been restored from a backup.
  void start_again() { *this = RevocationExchange(home_); }
  [[nodiscard]] std::uint64_t in_force() const { return in_force_; }

 private:
  Result<> receive(Connection& connection);

  Home home_;
  std::uint64_t in_force_ = 0;
  std::set<std::pair<Revoked, std::string>> shared_;
  std::string sent_version_;
};

}  // namespace policyc::gateway::cluster
