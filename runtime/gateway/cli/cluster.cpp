// The operator's commands for a cluster. They go to its database, and need no running gateway.
#include <unistd.h>

#include <algorithm>

#include "runtime/base/console.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/cluster/jobs.h"
#include "runtime/gateway/cluster/revocations.h"
#include "runtime/gateway/core/config.h"
#include "runtime/gateway/database/schema.h"
#include "runtime/home/trust_store.h"

namespace policyc::gateway {
namespace {

constexpr Duration revoking_patience = seconds(15);

struct Operated {
  Home home;
  std::unique_ptr<cluster::Database> database;
};

Result<Operated> cluster_to_operate(const Arguments& arguments) {
  const GatewayConfig config = TRY(read_gateway_config(TRY(config_path_of(arguments))));
  if (!config.cluster) return fail("{} has no `cluster`", config.path);
  auto database = std::make_unique<cluster::Database>(config.cluster->database_file);
  cluster::Connection connection = TRY(database->connect());
  TRY(cluster::check_schema(connection));
  return Operated{config.home, std::move(database)};
}

Result<int> list_members(const Arguments& arguments) {
  const cluster::Rows rows =
      TRY(TRY(cluster_to_operate(arguments))
              .database->run(
                  "select id, name, address, case when is_revoked then 'revoked' when is_lost then "
                  "'lost' "
                  "when not is_serving then 'stopped' when is_up(m) then 'up' else 'silent' end, "
                  "(extract(epoch from seen) * 1000)::bigint, "
                  "(select count(*) from jobs where ended is null and owner = m.id), log_sequence, "
                  "log_digest "
                  "from members m order by name, joined"));
  Json::Array listed;
  std::string text;
  for (const cluster::Row& row : rows) {
    const std::string seen =
        to_string(Timestamp(Duration(static_cast<std::int64_t>(row.number(4)))));
    Json::Object member{{"host", row.text(0)},  {"name", row.text(1)}, {"address", row.text(2)},
                        {"state", row.text(3)}, {"seen", seen},        {"jobs", row.number(5)}};
    if (row.number(6) > 0)
      member["log_head"] =
          Json::Object{{"sequence", row.number(6)}, {"digest", "sha256:" + row.text(7)}};
    listed.emplace_back(std::move(member));
    text += printable(fmt::format("{}  {:7}  {}  {}  {}, seen {}", row.text(0).substr(0, 16),
                                  row.text(3), row.text(1), row.text(2),
                                  count_of(row.number(5), "job"), seen)) +
            "\n";
  }
  print_out(arguments.has("--json") ? pretty_json(listed) : text);
  return 0;
}

Result<int> list_host_keys(const Arguments& arguments) {
  const std::string statement = "select host_key from members where not is_revoked order by joined";
  for (const cluster::Row& row : TRY(TRY(cluster_to_operate(arguments)).database->run(statement)))
    print_out(TRY(parse_public_key(row.text(0))).pem());
  return 0;
}

Result<cluster::Revocation> key_revocation(const Operated& operated, const std::string& start) {
  std::map<std::string, std::string> known;
  for (const auto& [id, key] : TRY(read_trust(operated.home)).keys) known[id] = key.pem;
  for (const cluster::Row& row : TRY(operated.database->run("select id, host_key from members")))
    known[row.text(0)] = row.text(1);
  std::erase_if(known, [&](const auto& key) { return !key.first.starts_with(start); });
  if (start.size() >= 8 && known.size() == 1)
    return cluster::Revocation{cluster::Revoked::key, known.begin()->first, known.begin()->second};
  return fail("`{}` is not the id of one trusted key or host key, nor its first 8 or more digits",
              shortened(start, 80));
}

Result<cluster::Revocation> revocation_of(const Operated& operated, const Arguments& arguments) {
  if (std::ranges::count_if(choices("--key", "--bundle", "--job"),
                            [&](auto name) { return arguments.has(name); }) != 1)
    return fail("give one of --key, --bundle and --job");
  if (const auto key = arguments.find("--key")) return key_revocation(operated, *key);
  if (const auto bundle = arguments.find("--bundle"))
    return cluster::Revocation{cluster::Revoked::bundle,
                               to_string(TRY(within("--bundle", parse_digest(*bundle))))};
  const std::string id = arguments.get("--job");
  const auto job = is_job_id(id) ? TRY(cluster::find_job(*operated.database, id)) : std::nullopt;
  if (!job) return fail("the cluster has no job `{}`; give its whole id", shortened(id, 80));
  if (!has_ended(job->record.state)) return fail("job {} has not ended; cancel it first", id);
  return cluster::Revocation{cluster::Revoked::job, id};
}

// A member that is not up has no lease, and gets none before it has heard of this.
Result<int> revoke(const Arguments& arguments) {
  const Operated operated = TRY(cluster_to_operate(arguments));
  cluster::Database& database = *operated.database;
  const cluster::Revocation revocation = TRY(revocation_of(operated, arguments));
  TRY(cluster::put_revocation(database, revocation));
  const std::uint64_t count =
      TRY(database.run_for_row("select revocations from cluster")).number(0);
  Result<cluster::Rows> behind;
  wait_until(revoking_patience, [&] {
    behind =
        database.run("select name from members m where is_up(m) and revocations < $1", {count});
    return !behind || behind->empty();
  });
  print_out(fmt::format("revoked the {} {}\n", name_in(revocation.kind), revocation.subject));
  for (const cluster::Row& row : TRY(behind))
    print_error("policygate",
                fmt::format("the member {} has not put it into force; see its log", row.text(0)));
  return behind->empty() ? 0 : 1;
}

Result<int> prune_cluster(const Arguments& arguments) {
  constexpr Duration longest_age = std::chrono::years(1000);
  const Duration age = std::min(TRY(parse_age(arguments.get("--older-than", "90d"))), longest_age);
  const Operated operated = TRY(cluster_to_operate(arguments));
  cluster::Database& database = *operated.database;
  // A layer stays while another that was made with it does, or a job that may be using it, and its
  // maker's id stays with it. Otherwise invalidating that job would not find what came of it.
  const std::size_t layers =
      TRY(database.run(
              "with held as (select tenant, unnest(sources) as digest from layers where used >= "
              "now() - $1::interval), "
              "busy as (select tenant, min(created) as since from jobs where ended is null group "
              "by tenant) "
              "delete from layers l where used < now() - $1::interval "
              "and (tenant, digest) not in (select * from held) and not exists (select from busy "
              "where busy.tenant = l.tenant and since < extract(epoch from used + interval '1 "
              "min') * 1000) returning job",
              {age}))
          .size();
  TRY(database.run("select discard_unused_layers()"));
  std::uint64_t jobs = 0;
  // A few at a time, so that no statement takes long.
  for (std::string after;;) {
    const cluster::Row row = TRY(database.run_for_row(
        "with some_jobs as (select id from jobs where id > $1 order by id limit 10000), "
        "gone as (delete from jobs where id = any (array(select id from some_jobs)) and not "
        "is_kept "
        "and ended < now() - $2::interval and not exists (select from layers where job = jobs.id) "
        "returning id) "
        "select (select max(id) from some_jobs), (select count(*) from gone)",
        {after, age}));
    if (row.text(0).empty()) break;
    after = row.text(0);
    jobs += row.number(1);
  }
  print_out(fmt::format("forgot {} and {}\n", count_of(jobs, "correlation id"),
                        count_of(layers, "layer")));
  return 0;
}

Result<int> record_given(const Arguments& arguments) {
  const auto revocations = TRY(
      decode_text<std::vector<cluster::Revocation>>(TRY(read_all(STDIN_FILENO, mebibytes(64)))));
  TRY(cluster::record_revocations(TRY(Home::open_existing(arguments.get("--home"))), revocations));
  return 0;
}

}  // namespace

Command cluster_command() {
  return {
      .name = "cluster",
      .summary = "See and operate the cluster that a gateway belongs to",
      .example = "policygate cluster members",
      .subcommands = {
          {.name = "members",
           .summary = "List the members, past and present",
           .example = "policygate cluster members",
           .options = {{"--json", Arity::flag, "", "Print JSON"}, config_option()},
           .run = reporting<list_members>},
          {.name = "keys",
           .summary = "Print the members' host keys, for `policyrun verify --key`",
           .example = "policygate cluster keys >hosts.pub",
           .options = {config_option()},
           .run = reporting<list_host_keys>},
          {.name = "revoke",
           .summary = "Revoke a key or a bundle, or invalidate a job, on every member",
           .example = "policygate cluster revoke --key 3f9a1c20",
           .options = {{"--key", Arity::optional, "ID", "A trusted key, or a member's host key"},
                       {"--bundle", Arity::optional, "DIGEST", "A bundle"},
                       {"--job", Arity::optional, "ID",
                        "A job that has ended, with its outputs and layers"},
                       config_option()},
           .run = reporting<revoke>},
          {.name = "prune",
           .summary = "Forget the correlation ids of old jobs, and delete unused layers",
           .example = "policygate cluster prune --older-than 90d",
           .options = {{"--older-than", Arity::optional, "AGE", "By default 90d"}, config_option()},
           .run = reporting<prune_cluster>},
          {.name = "record",
           .summary =
               "Write the revocations on standard input to a home; a member runs this itself",
           .example = "policygate cluster record --home home <revocations.json",
           .options = {{"--home", Arity::required, "DIR", "The member's home"}},
           .run = reporting<record_given>}}};
}

}  // namespace policyc::gateway
