#include "runtime/advisories/database.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <algorithm>
#include <cstdio>

#include "runtime/images/changes/draft.h"

namespace policyc {
namespace {

std::string how_to_import(Ecosystem ecosystem) {
  return fmt::format("run `policyrun advisories import {} all.zip` on a new OSV export",
                     to_string(ecosystem));
}

Result<AdvisoryDatabase> open_index(const std::string& path, Ecosystem ecosystem) {
  Fd index = TRY(open_file(path, O_RDONLY | O_NONBLOCK));
  struct stat status{};
  if (fstat(index.get(), &status) != 0) return fail_errno("cannot read {}", path);
  const Size size{static_cast<std::uint64_t>(status.st_size)};
  std::string start(advisory_heading_limit, '\0');
  start.resize(TRY(read_some(index.get(), start.data(), start.size())));
  const AdvisoryHeading heading = TRY(read_advisory_heading(start, size));
  if (heading.ecosystem != ecosystem) return fail("it is of another ecosystem");
  return AdvisoryDatabase{heading, std::move(index), size};
}

Result<> check_fresh(const PackageRule& rule, const AdvisoryDatabase* database, Timestamp now) {
  if (rule.severity == AdvisorySeverity::any) return {};
  if (database == nullptr)
    return fail("this host has no advisories for {}", to_string(rule.ecosystem));
  if (now - database->heading.as_of <= rule.database_age) return {};
  return fail("this host's advisories for {} are too old: they are of {}, and `database_age` is {}",
              to_string(rule.ecosystem), to_string(database->heading.as_of),
              to_string(rule.database_age));
}

}  // namespace

Result<AdvisoryHeading> import_advisories(const Home& home, Ecosystem ecosystem,
                                          const std::string& path, std::optional<Timestamp> as_of) {
  const std::string name(to_string(ecosystem));
  const Fd source = TRY(open_file(path, O_RDONLY));
  const Draft draft = TRY(Draft::create(home.advisories()));
  TRY(within(path, draft.unpack(source.get(), {name, as_of ? to_string(*as_of) : ""})));
  const std::string index = draft.path() + "/index";
  const AdvisoryHeading heading = TRY(open_index(index, ecosystem)).heading;
  TRY(sync_path(index));
  if (std::rename(index.c_str(), home.advisories(name).c_str()) != 0)
    return fail_errno("cannot write {}", home.advisories(name));
  TRY(sync_path(home.advisories()));
  return heading;
}

Result<std::optional<AdvisoryDatabase>> open_advisories(const Home& home, Ecosystem ecosystem) {
  const std::string path = home.advisories(to_string(ecosystem));
  auto database = open_index(path, ecosystem);
  if (database) return std::move(*database);
  if (database.error().system_code == ENOENT) return std::nullopt;
  return with_advice(fail("{} is damaged: {}", path, database.error().message),
                     how_to_import(ecosystem));
}

Result<std::vector<AdvisoryDatabase>> open_advisories(const Home& home, const BrokerRules& rules,
                                                      Timestamp now) {
  std::vector<AdvisoryDatabase> databases;
  for (const Ecosystem ecosystem : {Ecosystem::npm, Ecosystem::pypi}) {
    if (std::ranges::count(rules.packages, ecosystem, &PackageRule::ecosystem) == 0) continue;
    auto database = TRY(open_advisories(home, ecosystem));
    for (const PackageRule& rule : rules.packages) {
      if (rule.ecosystem != ecosystem) continue;
      if (const auto fresh = check_fresh(rule, database ? &*database : nullptr, now); !fresh) {
        return with_advice(fail("packages `{}` asks for scanning ({}), but {}", rule.name,
                                rule.rule, fresh.error().message),
                           how_to_import(ecosystem));
      }
    }
    if (database) databases.push_back(std::move(*database));
  }
  return databases;
}

}  // namespace policyc
