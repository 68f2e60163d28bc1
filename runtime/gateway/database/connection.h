// One connection to PostgreSQL. Every call has a deadline, since a server that is paused or cut off
// never says so.
#pragma once

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

struct pg_conn;

namespace policyc::gateway::cluster {

// The server gives up on a statement a second sooner, so a slow one does not pass for an outage.
inline constexpr Duration database_patience = seconds(5);

// For a `bytea`.
struct Bytes {
  std::string_view bytes;
};

// A statement's parameter. It never becomes part of the statement's text.
struct Parameter {
  Parameter(std::string value) : text(std::move(value)) {}
  Parameter(std::string_view value) : text(value) {}
  Parameter(const char* value) : text(value) {}
  template <std::integral Integer>
  Parameter(Integer value) : text(std::to_string(value)) {}
  Parameter(Size value) : Parameter(value.bytes) {}
  Parameter(Duration value) : text(std::to_string(value.count()) + " milliseconds") {}
  Parameter(Bytes value) : binary(value.bytes) {}
  Parameter(const std::vector<std::string>& values);
  template <typename T>
  Parameter(const std::optional<T>& value) {
    if (value) *this = Parameter(*value);
  }

  // With neither, it is null.
  std::optional<std::string> text{};
  std::optional<std::string_view> binary{};
};
using Parameters = std::initializer_list<Parameter>;

// In PostgreSQL's binary form. A null is empty, and so is 0 as a number.
struct Row {
  std::vector<std::string> columns;

  [[nodiscard]] const std::string& text(std::size_t column) const { return columns.at(column); }
  [[nodiscard]] std::uint64_t number(std::size_t column) const;
  [[nodiscard]] bool flag(std::size_t column) const { return number(column) != 0; }
};
using Rows = std::vector<Row>;

// Reads a libpq connection string or URL. An error never quotes it, since it may hold a password.
Result<std::string> read_database_address(const std::string& path);

// Each error has the kind `unavailable`. After one that leaves it broken, the statement may or may
// not take effect, even later.
class Connection {
 public:
  static Result<Connection> open(const std::string& address);

  // One statement, which is prepared at its first use.
  Result<Rows> run(const std::string& statement, Parameters parameters = {});
  // Any number of statements.
  Result<> run_script(const std::string& script, Duration patience = database_patience);

  // Also true once the server has closed it.
  bool is_broken();

 private:
  struct Close {
    void operator()(pg_conn* connection) const;
  };

  explicit Connection(pg_conn* connection) : connection_(connection) {}
  Result<Rows> await_rows(int is_sent, Instant deadline);
  Result<> await_result(Instant deadline);
  Failure give_up(std::string_view cause);

  std::unique_ptr<pg_conn, Close> connection_;
  std::map<std::string, std::string> prepared_;  // names, by statement
};

}  // namespace policyc::gateway::cluster
