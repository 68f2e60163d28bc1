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

constexpr std::string_view starter_policy = R"(import std.python

policy python {
  purpose = "Run a Python script on the given files, with no network"

  use python.script

  input data {
    count = 0..1000
    size = 100MiB
  }

  output results {
    path = "**"
    type = [json, jsonl, csv, text, png, jpeg, svg]
    count = 0..20
    size = 5MiB
    total = 20MiB
  }

  # No person approves each job.
  approval {
    require 1 gateway
  }

  limits {
    memory = 512MiB
    time = 30s
  }

  assert never network
}
)";

constexpr std::string_view starter_config = R"({{
  "format": 1,
  "home": "home",
  "key": "home/{}",
  "state": "home/{}",
  "policies": {{"python": "python.bundle"}},
  "callers": {{
    "agent": {{
      "policies": ["python"],
      "folders": {{"inputs": "inputs"}},
      "user": {}
    }}
  }}
}}
)";

// The publisher's key signs this one bundle and is then destroyed, so nobody can publish with it.
Result<> publish_starter(const std::string& folder, const Home& home) {
  TRY(create_file(folder + "/python.policy", starter_policy));
  const PrivateKey publisher = PrivateKey::generate();
  const std::string key_path = home.private_key("publisher");
  TRY(replace_file(key_path, publisher.pem(), 0600));
  const Result<> built = run_program({TRY(program_folder()) + "/policyc", "build", "python.policy",
                                      "--key", key_path, "-o", "python.bundle"},
                                     "", seconds(300), folder);
  TRY(remove_tree(key_path));
  TRY(built);
  return evidence::trust_key(home, publisher.public_key(), "starter", {"publisher"});
}

Result<> fill(const std::string& folder) {
  const Home home = TRY(Home::open(folder + "/home"));
  const PrivateKey key = TRY(create_key_pair(home.key_stem("gateway")));
  TRY(evidence::trust_key(home, key.public_key(), "gateway", {gateway_role}));
  TRY(publish_starter(folder, home));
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
    for (const char* made : {"home", "inputs", "python.policy", "python.bundle"}) {
      std::ignore = remove_tree(join_path(folder, made));
    }
    return Failure(filled.error());
  }
  print_err(fmt::format(
      "Set up {0}, with the policy `python`. Jobs may read what you put in {0}/inputs.\n"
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
