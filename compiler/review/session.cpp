// A session lets its caller run many commands in one sandbox, and read whatever the job can.
#include <algorithm>

#include "compiler/model/settings.h"
#include "compiler/review/domains.h"

namespace policyc::compiler {
namespace {

const DecidedSetting& session_setting(const Policy& policy, const std::string& name) {
  static const DecidedSetting none;
  const auto found = policy.settings.find({Block::session, "", name});
  return found == policy.settings.end() ? none : found->second;
}

template <typename T>
bool has_more(const std::vector<T>& after, const std::vector<T>& before) {
  return std::ranges::any_of(after,
                             [&](const T& item) { return std::ranges::count(before, item) == 0; });
}

}  // namespace

Changes wider_session(const Sides& sides) {
  if (!sides.after.session) return {};
  if (!sides.before.session) {
    return {{.subject = "session",
             .before = {"absent"},
             .after = {sides.after.session->rule.purpose, sides.after.session->origin},
             .example =
                 "run many commands in one sandbox, for a caller who can read whatever the job can",
             .remedy = sides.is_ceiling ? "turn sessions off with `session { steps = 0 }`" : ""}};
  }
  const SessionRule& old = sides.before.session->rule;
  const SessionRule& now = sides.after.session->rule;
  Changes changes;
  // Amounts bind only where a ceiling writes them. The other settings are grants, and always do.
  const auto compare = [&](const std::string& name, bool is_wider, std::string example) {
    const DecidedSetting& before = session_setting(sides.before, name);
    const DecidedSetting& after = session_setting(sides.after, name);
    if (!is_wider) return;
    const SettingInfo& setting = *before.info;
    if ((is_ordered(setting) || name == "preload") && !sides.binds(before.origin)) return;
    changes.push_back(
        {name + " of the session",
         {value_text(setting, before.value), before.origin},
         {value_text(setting, after.value), written_or(after.origin, sides.after.session->origin)},
         std::move(example)});
  };
  const bool follows_time = !session_setting(sides.before, "step_time").origin.is_written() &&
                            !session_setting(sides.after, "step_time").origin.is_written();
  compare("steps", now.steps > old.steps, fmt::format("take {} steps", now.steps));
  compare("step_time", now.step_time > old.step_time && !follows_time,
          "run a step for " + to_string(now.step_time));
  compare("idle", now.idle > old.idle, "stay open and idle for " + to_string(now.idle));
  compare("upload", now.upload > old.upload, "be sent " + to_string(now.upload));
  compare("download", now.download > old.download, "give its caller " + to_string(now.download));
  compare("exports", now.exports > old.exports,
          fmt::format("export {} times before it is judged", now.exports));
  compare("ports", has_more(now.ports, old.ports), "serve its caller on another port");
  compare("terminal", now.terminal && !old.terminal, "give a step a terminal");
  compare(
      "step_env",
      !old.sets_any_variable && (now.sets_any_variable || has_more(now.variables, old.variables)),
      "let a step set another variable");
  // Where a ceiling has cells at all, its `run` rules say in which language.
  const bool has_other_cells = sides.is_ceiling && !sides.binds_unwritten()
                                   ? old.interpreter == Interpreter::none
                                   : now.interpreter != old.interpreter;
  compare("interpreter", now.interpreter != Interpreter::none && has_other_cells,
          fmt::format("run cells in {}", to_string(now.interpreter)));
  compare("preload", has_more(now.preload, old.preload), "import a module that no step names");
  for (const auto& [role, count] : old.require) {
    const auto found = now.require.find(role);
    const std::string name = "require " + role;
    const bool is_fewer = found == now.require.end() || found->second < count;
    // Unwritten, it is the ceiling's `approval`. A policy must not step round that with its own.
    const auto opening = sides.before.approval.require.find(role);
    if (is_fewer && !sides.binds(session_setting(sides.before, name).origin) &&
        opening->second.origin.is_written()) {
      changes.push_back({name + " of the session",
                         {std::to_string(count), opening->second.origin},
                         {"fewer", sides.after.session->origin},
                         "take a step with fewer signatures"});
    }
    compare(name, is_fewer, "take a step with fewer signatures");
  }
  return changes;
}

Changes neutral_session(const Sides& sides) {
  const auto& before = sides.before.session;
  const auto& after = sides.after.session;
  if (!before || !after || before->rule.purpose == after->rule.purpose) return {};
  return {{"purpose of the session",
           {before->rule.purpose, before->origin},
           {after->rule.purpose, after->origin}}};
}

}  // namespace policyc::compiler
