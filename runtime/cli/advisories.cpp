#include "runtime/advisories/database.h"
#include "runtime/base/console.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/rules/packages/registry_json.h"

namespace policyc {
namespace {

void print_heading(const AdvisoryHeading& heading) {
  print_out(fmt::format("{}: {} {}, as of {}\n", to_string(heading.ecosystem), heading.count,
                        heading.count == 1 ? "advisory" : "advisories", to_string(heading.as_of)));
}

Result<int> import_export(const Arguments& arguments) {
  const std::string name = to_lower_ascii(arguments.get("ECOSYSTEM"));
  if (name != "npm" && name != "pypi") return fail("the ecosystems are npm and pypi");
  std::optional<Timestamp> as_of;
  if (const auto given = arguments.find("--as-of")) {
    as_of = parse_published_time(given->contains('T') ? *given : *given + "T00:00:00Z");
    if (!as_of) return fail("--as-of takes a time such as 2027-01-02 or 2027-01-02T03:04:05Z");
  }
  print_heading(TRY(import_advisories(TRY(home_of(arguments)),
                                      name == "npm" ? Ecosystem::npm : Ecosystem::pypi,
                                      arguments.get("PATH"), as_of)));
  return 0;
}

Result<int> list_advisories(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  for (const Ecosystem ecosystem : {Ecosystem::npm, Ecosystem::pypi}) {
    if (const auto database = TRY(open_advisories(home, ecosystem))) {
      print_heading(database->heading);
    } else {
      print_out(fmt::format("{}: none\n", to_string(ecosystem)));
    }
  }
  return 0;
}

}  // namespace

Command advisories_command() {
  return {.name = "advisories",
          .summary = "Keep the advisories that packages are scanned with",
          .example = "policyrun advisories import npm all.zip",
          .subcommands = {
              {.name = "import",
               .summary = "Index an OSV export, in place of the ecosystem's earlier one",
               .example = "policyrun advisories import npm all.zip",
               .options = {{"ECOSYSTEM", Arity::required, "", "npm or pypi"},
                           {"PATH", Arity::required, "", "A zip or a folder of OSV advisories"},
                           {"--as-of", Arity::optional, "TIME",
                            "When it was exported; by default, its newest advisory's time"},
                           home_option()},
               .run = reporting<import_export>},
              {.name = "list",
               .summary = "Say how many there are, and how old",
               .example = "policyrun advisories list",
               .options = {home_option()},
               .run = reporting<list_advisories>}}};
}

}  // namespace policyc
