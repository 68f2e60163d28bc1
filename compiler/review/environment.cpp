// The variables and the folder that a job starts with.
#include "compiler/review/domains.h"

namespace policyc::compiler {

// A variable or the working folder can choose what code a program loads, so any change counts. A
// ceiling binds its `final` variables, and a strict one offers the others, as it offers its mounts.
Changes wider_environment(const Sides& sides) {
  const ProcessBlock& before = sides.before.process;
  const ProcessBlock& after = sides.after.process;
  const auto stance_of = [](const Setting<std::string>& setting) {
    return Stance{'"' + setting.value + '"', setting.origin};
  };
  const auto is_final = [&](const std::string& name) {
    const auto found = sides.before.settings.find({Block::process, "", name});
    return found != sides.before.settings.end() && found->second.final_bound;
  };
  Changes changes;
  for (const auto& [name, setting] : after.environment) {
    const auto old = before.environment.find(name);
    const bool was_set = old != before.environment.end();
    if (was_set && old->second.value == setting.value) continue;
    if (!sides.binds_unwritten() && !is_final("env " + name)) continue;
    changes.push_back({"env " + name, was_set ? stance_of(old->second) : Stance{"unset"},
                       stance_of(setting), fmt::format("start with {}={}", name, setting.value)});
  }
  for (const auto& [name, setting] : before.environment) {
    if (after.environment.contains(name) || (sides.is_ceiling && !is_final("env " + name)))
      continue;
    changes.push_back(
        {"env " + name, stance_of(setting), Stance{"unset"}, "start without " + name});
  }
  const bool is_offered = !sides.binds_unwritten() || !after.workdir.origin.is_written();
  if (before.workdir.value != after.workdir.value &&
      (!sides.is_ceiling || !is_offered || is_final("workdir"))) {
    changes.push_back({"workdir", stance_of(before.workdir), stance_of(after.workdir),
                       "start in " + after.workdir.value});
  }
  return changes;
}

}  // namespace policyc::compiler
