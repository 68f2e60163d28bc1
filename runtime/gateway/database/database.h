// A few connections that any thread may use, a statement at a time.
//
// Once a connection breaks, every statement fails at once until `resume`. Otherwise each caller
// would wait out an outage by itself, and hold a thread meanwhile.
#pragma once

#include <condition_variable>
#include <mutex>

#include "runtime/gateway/database/connection.h"

namespace policyc::gateway::cluster {

inline constexpr std::size_t most_connections = 8;

class Database {
 public:
  // The file is read for each new connection, so a new password needs no restart.
  explicit Database(std::string address_file) : address_file_(std::move(address_file)) {}

  // Each error has the kind `unavailable`.
  Result<Rows> run(const std::string& statement, Parameters parameters = {});
  // For a piece of a file. These get only half of the connections, so that they hold up no job.
  Result<Rows> run_for_file(const std::string& statement, Parameters parameters);
  // For a statement that always gives one row.
  Result<Row> run_for_row(const std::string& statement, Parameters parameters = {});

  // One that is not shared.
  [[nodiscard]] Result<Connection> connect() const;

  void suspend();
  void resume();
  bool is_suspended();
  void close_idle_connections();

 private:
  struct Idle {
    Connection connection;
    Instant since;
  };

  Result<Connection> take();
  void give_back(std::optional<Connection> connection);

  std::string address_file_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Idle> idle_;  // the one that was used last is at the end
  std::size_t taken_ = 0;
  std::condition_variable file_place_freed_;
  std::size_t file_places_ = most_connections / 2;
  bool is_suspended_ = false;
};

// What a statement fails with while the database is suspended.
Failure database_is_away();

}  // namespace policyc::gateway::cluster
