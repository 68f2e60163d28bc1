#include "runtime/runner/doctor.h"

#include <algorithm>
#include <iterator>

#include "runtime/base/console.h"
#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/base/text.h"
#include "runtime/cli/commands.h"
#include "runtime/home/host_settings.h"
#include "runtime/sandbox/linux/apparmor.h"

namespace policyc {
namespace {

bool lacks_nothing(const std::vector<runner::Diagnosis>& diagnoses) {
  return std::ranges::count(diagnoses, runner::Health::missing, &runner::Diagnosis::health) == 0;
}

std::string as_text(const std::vector<runner::Diagnosis>& diagnoses, bool can_enforce) {
  std::string text;
  for (const auto& [control, health, detail, remedy, substitute] : diagnoses) {
    const Error finding{.message = detail, .remedy = remedy};
    std::string line = fmt::format("{:<9} {:<10} {}", to_string(health), control, finding.text());
    if (!substitute.empty()) line += ". With --allow-degraded, " + substitute;
    text += printable(line) + "\n";
  }
  if (!can_enforce) return text + "This host would refuse jobs.\n";
  return text +
         (lacks_nothing(diagnoses) ? "This host can run jobs.\n" : "This home needs repair.\n");
}

std::string as_json(const std::vector<runner::Diagnosis>& diagnoses, bool is_ready) {
  Json::Array controls;
  for (const auto& [control, health, detail, remedy, substitute] : diagnoses) {
    controls.emplace_back(Json::Object{{"control", control},
                                       {"status", to_string(health)},
                                       {"detail", detail},
                                       {"remedy", remedy},
                                       {"substitute", substitute}});
  }
  return pretty_json(Json::Object{{"ready", is_ready}, {"controls", std::move(controls)}});
}

Result<int> doctor(const Arguments& arguments) {
  if (arguments.has("--apparmor-profile")) {
    if (arguments.has("--json")) return fail("--apparmor-profile has no --json form");
    print_out(TRY(sandbox::apparmor_profile_for(TRY(real_path("/proc/self/exe")))));
    return 0;
  }
  const Home home = TRY(home_of(arguments));
  const HostSettings settings = TRY(read_host_settings(home));
  auto diagnoses = runner::examine_host(
      home, settings, settings.allow_degraded || arguments.has("--allow-degraded"));
  const bool can_enforce = lacks_nothing(diagnoses);
  std::ranges::move(runner::examine_home(home, settings), std::back_inserter(diagnoses));
  const bool is_ready = lacks_nothing(diagnoses);
  print_out(arguments.has("--json") ? as_json(diagnoses, is_ready)
                                    : as_text(diagnoses, can_enforce));
  return is_ready ? 0 : finding_status;
}

}  // namespace

Command doctor_command() {
  return {
      .name = "doctor",
      .summary = "Check what this host can enforce and that its home is sound, with remedies",
      .example = "policyrun doctor",
      .options = {{"--json", Arity::flag, "", "Print the findings as JSON"},
                  {"--allow-degraded", Arity::flag, "", "Judge the host for runs with this flag"},
                  {"--apparmor-profile", Arity::flag, "",
                   "Only print the AppArmor profile that this program needs on Ubuntu"},
                  home_option()},
      .run = reporting<doctor>};
}

}  // namespace policyc
