#include "runtime/base/console.h"
#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/layers/store.h"

namespace policyc {
namespace {

Result<int> list_layers(const Arguments& arguments) {
  const Home home = TRY(home_of(arguments));
  Json::Array listed;
  std::string lines;
  for (const Digest& digest : TRY(stored_layers(home))) {
    for (const auto& [claim, path, used, is_withdrawn] : claims_on(home, digest)) {
      listed.emplace_back(Json::Object{{"digest", encode(digest)},
                                       {"policy", claim.policy},
                                       {"output", claim.output},
                                       {"job_id", claim.job_id},
                                       {"tenant", claim.tenant},
                                       {"size_bytes", encode(claim.size)},
                                       {"used", encode(used)},
                                       {"withdrawn", is_withdrawn}});
      const std::uint64_t rounded_up = (claim.size.bytes + mebibytes(1).bytes - 1) >> 20;
      lines +=
          printable(fmt::format("{}  {:>5}MiB  {}  {}  {}.{}{}{}", to_string(digest), rounded_up,
                                is_withdrawn ? "withdrawn " : to_string(used).substr(0, 10),
                                claim.job_id, claim.policy, claim.output,
                                claim.tenant.empty() ? "" : "  of tenant ", claim.tenant)) +
          "\n";
    }
  }
  print_out(arguments.has("--json") ? pretty_json(listed) : lines);
  return 0;
}

Result<int> remove_stored_layer(const Arguments& arguments) {
  const Digest digest = TRY(parse_digest(arguments.get("DIGEST")));
  TRY(remove_layer(TRY(Home::open_existing(arguments.find("--home"))), digest));
  print_out(fmt::format("removed {}\n", to_string(digest)));
  return 0;
}

}  // namespace

Command layer_command() {
  return {.name = "layer",
          .summary = "Keep the store of layers",
          .example = "policyrun layer list",
          .subcommands = {
              {.name = "list",
               .summary = "List the stored layers, with their last use and their makers",
               .example = "policyrun layer list",
               .options = {{"--json", Arity::flag, "", "Print JSON"}, home_option()},
               .run = reporting<list_layers>},
              {.name = "remove",
               .summary = "Delete a layer that no job is using",
               .example = "policyrun layer remove sha256:9f2c…",
               .options = {{"DIGEST", Arity::required, "", "As `list` prints it"}, home_option()},
               .run = reporting<remove_stored_layer>}}};
}

}  // namespace policyc
