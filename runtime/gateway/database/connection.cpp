#include "runtime/gateway/database/connection.h"

#include <poll.h>

#include <array>

#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/gateway/database/libpq.h"

namespace policyc::gateway::cluster {
namespace {

// A claim must be on disk before its job starts, whatever the server's own default is. Plans are
// kept for as long as the connection, so one that was made for an empty table must use the indexes.
constexpr const char* session_settings = R"(
  set search_path = policygate;
  set statement_timeout = '4s';
  set default_transaction_isolation = 'read committed';
  set enable_seqscan = off;
  set enable_bitmapscan = off;
  set jit = off;
  select set_config('synchronous_commit', 'on', false) where current_setting('synchronous_commit') = 'off')";

Failure database_failure(std::string_view cause) {
  return of_kind(ErrorKind::unavailable,
                 fail("the database: {}", trim(cause.substr(0, cause.find('\n')))));
}

// libpq would take the rest of such a password for the host's name, and quote it in its errors.
bool has_unescaped_password(std::string_view address) {
  if (!address.starts_with("postgresql://") && !address.starts_with("postgres://")) return false;
  address.remove_prefix(address.find("//") + 2);
  address.remove_prefix(
      std::min(std::min(address.find_first_of("@/"), address.size()) + 1, address.size()));
  return address.substr(0, address.find('?')).contains('@');
}

Rows rows_in(const PGresult* result) {
  const Libpq& pq = *libpq();
  Rows rows(static_cast<std::size_t>(pq.PQntuples(result)));
  for (int number = 0; Row & row : rows) {
    for (int column = 0; column < pq.PQnfields(result); ++column) {
      row.columns.emplace_back(pq.PQgetvalue(result, number, column),
                               static_cast<std::size_t>(pq.PQgetlength(result, number, column)));
    }
    ++number;
  }
  return rows;
}

}  // namespace

Parameter::Parameter(const std::vector<std::string>& values) {
  std::vector<std::string> items;
  for (const std::string& value : values) {
    std::string& item = items.emplace_back("\"");
    for (const char letter : value) {
      if (letter == '"' || letter == '\\') item += '\\';
      item += letter;
    }
    item += '"';
  }
  text = "{" + join(items, ",") + "}";
}

std::uint64_t Row::number(std::size_t column) const {
  std::uint64_t value = 0;
  for (const char byte : text(column)) value = (value << 8U) | static_cast<unsigned char>(byte);
  return value;
}

Result<std::string> read_database_address(const std::string& path) {
  const Libpq pq = TRY(libpq());
  std::string address(trim(from_saved_text(TRY(read_file(path, kibibytes(16))))));
  if (has_unescaped_password(address))
    return fail("{}: in a URL's user or password, write `@` as %40 and `/` as %2F", path);
  PQconninfoOption* options = pq.PQconninfoParse(address.c_str(), nullptr);
  const bool is_sound = options != nullptr && !address.empty() && !address.contains('\0');
  pq.PQconninfoFree(options);
  if (is_sound) return address;
  return fail(
      "{} must hold a connection string or a URL, such as postgresql://USER:PASSWORD@HOST/NAME",
      path);
}

void Connection::Close::operator()(pg_conn* connection) const { libpq()->PQfinish(connection); }

Result<Connection> Connection::open(const std::string& address) {
  const Libpq pq = TRY(libpq());
  // The address overrides what comes before it. libpq's own default for `sslmode` takes any server.
  const std::array<const char*, 6> names{
      "sslmode", "connect_timeout", "target_session_attrs", "application_name", "dbname", nullptr};
  const std::array<const char*, 6> values{"verify-full",   "3",    "read-write", "policygate",
                                          address.c_str(), nullptr};
  Connection opened(pq.PQconnectdbParams(names.data(), values.data(), 1));
  PGconn* connection = opened.connection_.get();
  if (pq.PQstatus(connection) != CONNECTION_OK || pq.PQsetnonblocking(connection, 1) != 0)
    return database_failure(pq.PQerrorMessage(connection));
  pq.PQsetNoticeProcessor(connection, [](void* /*context*/, const char* /*notice*/) {}, nullptr);
  TRY(opened.run_script(session_settings));
  return opened;
}

Failure Connection::give_up(std::string_view cause) {
  Failure failure = database_failure(cause);
  connection_.reset();
  return failure;
}

// The server sends nothing to a connection that is idle, but for its last words.
bool Connection::is_broken() {
  if (!connection_) return true;
  pollfd socket{.fd = libpq()->PQsocket(connection_.get()), .events = POLLIN};
  return libpq()->PQstatus(connection_.get()) != CONNECTION_OK || poll(&socket, 1, 0) > 0;
}

Result<> Connection::await_result(Instant deadline) {
  const Libpq& pq = *libpq();
  PGconn* connection = connection_.get();
  while (true) {
    const int unsent = pq.PQflush(connection);
    if (unsent < 0) return give_up(pq.PQerrorMessage(connection));
    if (pq.PQisBusy(connection) == 0) return {};
    pollfd socket{.fd = pq.PQsocket(connection), .events = POLLIN};
    if (unsent > 0) socket.events |= POLLOUT;
    if (poll(&socket, 1, static_cast<int>(time_until(deadline).count())) == 0)
      return give_up("it did not answer in time");
    if (pq.PQconsumeInput(connection) == 0) return give_up(pq.PQerrorMessage(connection));
  }
}

// The commit comes after the rows, so they count only once the last result has been read.
Result<Rows> Connection::await_rows(int is_sent, Instant deadline) {
  const Libpq& pq = *libpq();
  if (is_sent == 0) return give_up(pq.PQerrorMessage(connection_.get()));
  Result<Rows> rows;
  while (true) {
    TRY(await_result(deadline));
    const std::unique_ptr<PGresult, decltype(pq.PQclear)> result(pq.PQgetResult(connection_.get()),
                                                                 pq.PQclear);
    if (!result) return rows;
    const ExecStatusType status = pq.PQresultStatus(result.get());
    if (status != PGRES_TUPLES_OK && status != PGRES_COMMAND_OK) {
      const char* message = pq.PQresultErrorField(result.get(), PG_DIAG_MESSAGE_PRIMARY);
      if (message == nullptr) return give_up(pq.PQerrorMessage(connection_.get()));
      rows = database_failure(message);
    } else if (rows) {
      rows = rows_in(result.get());
    }
  }
}

Result<> Connection::run_script(const std::string& script, Duration patience) {
  TRY(await_rows(libpq()->PQsendQuery(connection_.get(), script.c_str()),
                 monotonic_time() + patience));
  return {};
}

Result<Rows> Connection::run(const std::string& statement, Parameters parameters) {
  const Libpq& pq = *libpq();
  const Instant deadline = monotonic_time() + database_patience;
  if (!prepared_.contains(statement)) {
    std::string name = fmt::format("s{}", prepared_.size());
    TRY(await_rows(pq.PQsendPrepare(connection_.get(), name.c_str(), statement.c_str(), 0, nullptr),
                   deadline));
    prepared_.emplace(statement, std::move(name));
  }
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
  for (const auto& [text, binary] : parameters) {
    if (text && text->contains('\0')) return database_failure("its text cannot hold a NUL");
    values.push_back(text              ? text->c_str()
                     : !binary         ? nullptr
                     : binary->empty() ? ""
                                       : binary->data());
    lengths.push_back(static_cast<int>(binary.value_or("").size()));
    formats.push_back(binary ? 1 : 0);
  }
  return await_rows(pq.PQsendQueryPrepared(connection_.get(), prepared_.at(statement).c_str(),
                                           static_cast<int>(values.size()), values.data(),
                                           lengths.data(), formats.data(), 1),
                    deadline);
}

}  // namespace policyc::gateway::cluster
