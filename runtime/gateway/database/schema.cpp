#include "runtime/gateway/database/schema.h"

#include <migrations.h>

namespace policyc::gateway::cluster {
namespace {

constexpr Duration migration_patience = std::chrono::hours(1);

Result<std::uint64_t> schema_version(Connection& connection) {
  if (TRY(connection.run(
              "select from pg_tables where schemaname = 'policygate' and tablename = 'cluster'"))
          .empty())
    return 0;
  const Rows rows = TRY(connection.run("select version from cluster"));
  if (rows.size() != 1) return fail("the table policygate.cluster must have one row");
  const std::uint64_t version = rows.front().number(0);
  if (version <= schema_migrations.size()) return version;
  return with_advice(fail("the database's schema has version {}, and this policygate knows only {}",
                          version, schema_migrations.size()),
                     "upgrade it");
}

}  // namespace

Result<> migrate(Connection& connection) {
  if (TRY(schema_version(connection)) == schema_migrations.size()) return {};
  TRY(connection.run_script("begin; select pg_advisory_xact_lock(hashtext('policygate schema'))"));
  for (auto version = TRY(schema_version(connection)); version < schema_migrations.size();
       ++version) {
    TRY(connection.run_script(
        fmt::format("set local statement_timeout = 0; {}; update cluster set version = {}",
                    schema_migrations.at(version), version + 1),
        migration_patience));
  }
  return connection.run_script("commit");
}

Result<> check_schema(Connection& connection) {
  if (TRY(schema_version(connection)) == schema_migrations.size()) return {};
  return fail("no member of this version has joined the database yet");
}

}  // namespace policyc::gateway::cluster
