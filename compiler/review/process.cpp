// The entry program, and the environment that it starts in.
#include "compiler/analysis/pattern_search.h"
#include "compiler/review/domains.h"

namespace policyc::compiler {

// A ceiling that names no program leaves them to its `execute` rules.
Changes wider_programs(const Sides& sides) {
  Patterns old;
  for (const auto& program : sides.before.process.run) old.push_back(program.value);
  Changes changes;
  if (sides.is_ceiling && old.empty()) return changes;
  for (const auto& [pattern, origin] : sides.after.process.run) {
    if (const auto found = find_path({{pattern}}, old)) {
      changes.push_back({.subject = "run " + pattern,
                         .before = {"refused"},
                         .after = {"allowed", origin},
                         .example = "start " + found->path,
                         .certain = found->certain});
    }
  }
  return changes;
}

// A variable or the working folder can choose what code a program loads, so any change counts.
Changes wider_environment(const Sides& sides) {
  const ProcessBlock& before = sides.before.process;
  const ProcessBlock& after = sides.after.process;
  const auto stance_of = [](const Setting<std::string>& setting) {
    return Stance{'"' + setting.value + '"', setting.origin};
  };
  Changes changes;
  for (const auto& [name, setting] : after.environment) {
    const auto old = before.environment.find(name);
    const bool was_set = old != before.environment.end();
    if (was_set && old->second.value == setting.value) continue;
    changes.push_back({"env " + name, was_set ? stance_of(old->second) : Stance{"unset"},
                       stance_of(setting), fmt::format("start with {}={}", name, setting.value)});
  }
  for (const auto& [name, setting] : before.environment) {
    if (after.environment.contains(name)) continue;
    changes.push_back(
        {"env " + name, stance_of(setting), Stance{"unset"}, "start without " + name});
  }
  if (before.workdir.value != after.workdir.value) {
    changes.push_back({"workdir", stance_of(before.workdir), stance_of(after.workdir),
                       "start in " + after.workdir.value});
  }
  return changes;
}

}  // namespace policyc::compiler
