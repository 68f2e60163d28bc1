#include <unistd.h>

#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/base/process.h"
#include "runtime/base/text.h"
#include "runtime/evidence/trust_changes.h"
#include "runtime/gateway/cli/commands.h"
#include "runtime/gateway/core/offer.h"
#include "runtime/home/home.h"

namespace policyc::gateway {
namespace {

struct StarterPolicy {
  std::string_view name;
  std::string_view profile;
  std::string_view purpose;  // an agent chooses between the policies by this
};

constexpr StarterPolicy starter_policies[] = {
    {"python", "agent.home", "Run Python or a shell script on the given files, with no network"},
    {"coding", "agent.coding",
     "Edit, build and test a copy of a repository, with no network, and return a patch"},
};

constexpr std::string_view starter_layout = R"(import std.agent

policy {} {{
  purpose = "{}"

  use {}

  # No person approves each job.
  approval {{
    require 1 gateway
  }}

  assert never network
}}
)";

constexpr std::string_view starter_config = R"({{
  "format": 1,
  "home": "home",
  "key": "home/{}",
  "state": "home/{}",
  "policies": {{"python": "python.bundle", "coding": "coding.bundle"}},
  "callers": {{
    "agent": {{
      "policies": ["python", "coding"],
      "folders": {{"inputs": "inputs"}},
      "user": {}
    }}
  }}
}}
)";

std::string source_name(const StarterPolicy& policy) {
  return fmt::format("{}.policy", policy.name);
}
std::string bundle_name(const StarterPolicy& policy) {
  return fmt::format("{}.bundle", policy.name);
}

Result<> build_starters(const std::string& folder, const std::string& key_path) {
  const std::string compiler = TRY(program_folder()) + "/policyc";
  for (const StarterPolicy& policy : starter_policies) {
    TRY(create_file(join_path(folder, source_name(policy)),
                    fmt::format(starter_layout, policy.name, policy.purpose, policy.profile)));
    TRY(run_program(
        {compiler, "build", source_name(policy), "--key", key_path, "-o", bundle_name(policy)}, "",
        seconds(300), folder));
  }
  return {};
}

// The publisher's key signs these bundles and is then destroyed, so nobody can publish with it.
Result<> publish_starters(const std::string& folder, const Home& home) {
  const PrivateKey publisher = PrivateKey::generate();
  const std::string key_path = home.private_key("publisher");
  TRY(replace_file(key_path, publisher.pem(), 0600));
  const Result<> built = build_starters(folder, key_path);
  TRY(remove_tree(key_path));
  TRY(built);
  return evidence::trust_key(home, publisher.public_key(), "starter", {"publisher"});
}

Result<> fill(const std::string& folder) {
  const Home home = TRY(Home::open(folder + "/home"));
  const PrivateKey key = TRY(create_key_pair(home.key_stem("gateway")));
  TRY(evidence::trust_key(home, key.public_key(), "gateway", {gateway_role}));
  TRY(publish_starters(folder, home));
  TRY(make_folders(folder + "/inputs", 0700));
  return create_file(folder + "/gateway.json",
                     fmt::format(starter_config, home.name_of(home.private_key("gateway")),
                                 home.name_of(home.gateway_state()), geteuid()),
                     0600);
}

Result<int> init(const Arguments& arguments) {
  const std::string given =
      arguments.has("FOLDER") ? arguments.get("FOLDER") : TRY(default_gateway_folder());
  TRY(make_folders(given, 0700));
  const std::string folder = TRY(real_path(given));
  if (!TRY(list_folder(folder)).empty()) {
    return fail("{} is not empty, and was left alone; name a new folder", folder);
  }
  if (const Result<> filled = fill(folder); !filled) {
    std::vector<std::string> made{"home", "inputs"};
    for (const StarterPolicy& policy : starter_policies)
      made.insert(made.end(), {source_name(policy), bundle_name(policy)});
    for (const std::string& name : made) std::ignore = remove_tree(join_path(folder, name));
    return Failure(filled.error());
  }
  print_err(
      fmt::format("Set up {0}, with the policies `python` and `coding`.\n"
                  "Jobs may read what you put in {0}/inputs.\n"
                  "Add this to your MCP client's configuration:\n",
                  printable(folder)));
  const Json::Object server{{"command", TRY(real_path("/proc/self/exe"))},
                            {"args", Json::Array{"mcp", "--config", folder + "/gateway.json"}}};
  print_out(pretty_json(Json::Object{{"mcpServers", Json::Object{{"policygate", server}}}}));
  return 0;
}

}  // namespace

Command init_command() {
  return {.name = "init",
          .summary = "Set up a local gateway, and print the entry for an MCP client",
          .example = "policygate init",
          .options = {{"FOLDER", Arity::optional, "",
                       "A new or empty folder; by default ~/.local/state/policygate"}},
          .run = reporting<init>};
}

}  // namespace policyc::gateway
