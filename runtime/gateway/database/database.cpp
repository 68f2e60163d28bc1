#include "runtime/gateway/database/database.h"

namespace policyc::gateway::cluster {
namespace {

constexpr Duration idle_connection_life = seconds(30);

}  // namespace

Failure database_is_away() {
  return of_kind(ErrorKind::unavailable, fail("the database cannot be reached"));
}

Result<Connection> Database::connect() const {
  const auto address = read_database_address(address_file_);
  return address ? Connection::open(*address)
                 : of_kind(ErrorKind::unavailable, Failure(address.error()));
}

Result<Connection> Database::take() {
  std::unique_lock lock(mutex_);
  if (!changed_.wait_for(lock, database_patience,
                         [&] { return is_suspended_ || taken_ < most_connections; }))
    return of_kind(ErrorKind::unavailable, fail("all connections to the database are in use"));
  if (is_suspended_) return database_is_away();
  ++taken_;
  while (!idle_.empty()) {
    Connection connection = std::move(idle_.back().connection);
    idle_.pop_back();
    if (!connection.is_broken()) return connection;
  }
  lock.unlock();
  Result<Connection> opened = connect();
  if (!opened) give_back(std::nullopt);
  return opened;
}

void Database::give_back(std::optional<Connection> connection) {
  if (!connection) suspend();
  const std::scoped_lock lock(mutex_);
  --taken_;
  if (connection && !is_suspended_) idle_.push_back({std::move(*connection), monotonic_time()});
  changed_.notify_one();
}

Result<Rows> Database::run(const std::string& statement, Parameters parameters) {
  Connection connection = TRY(take());
  Result<Rows> rows = connection.run(statement, parameters);
  give_back(rows || !connection.is_broken() ? std::optional(std::move(connection)) : std::nullopt);
  return rows;
}

Result<Rows> Database::run_for_file(const std::string& statement, Parameters parameters) {
  std::unique_lock lock(mutex_);
  file_place_freed_.wait(lock, [&] { return file_places_ > 0; });
  --file_places_;
  lock.unlock();
  Result<Rows> rows = run(statement, parameters);
  lock.lock();
  ++file_places_;
  file_place_freed_.notify_one();
  return rows;
}

Result<Row> Database::run_for_row(const std::string& statement, Parameters parameters) {
  Rows rows = TRY(run(statement, parameters));
  if (rows.size() == 1) return std::move(rows.front());
  return of_kind(ErrorKind::unavailable,
                 fail("the database gave {} rows in place of one", rows.size()));
}

void Database::suspend() {
  const std::scoped_lock lock(mutex_);
  is_suspended_ = true;
  idle_.clear();
  changed_.notify_all();
}

void Database::resume() {
  const std::scoped_lock lock(mutex_);
  is_suspended_ = false;
}

bool Database::is_suspended() {
  const std::scoped_lock lock(mutex_);
  return is_suspended_;
}

void Database::close_idle_connections() {
  const std::scoped_lock lock(mutex_);
  while (idle_.size() > 1 && monotonic_time() > idle_.front().since + idle_connection_life)
    idle_.erase(idle_.begin());
}

}  // namespace policyc::gateway::cluster
