#include "runtime/steps/step_plan.h"

#include <algorithm>
#include <csignal>
#include <cstring>

#include "runtime/base/path.h"
#include "runtime/base/text.h"
#include "runtime/format/commands.h"
#include "runtime/rules/redaction/redaction.h"

namespace policyc::steps {
namespace {

using stepper::Work;

constexpr Size usual_read = mebibytes(1);
// Percent-encoded hex takes six bytes for one.
constexpr std::size_t secret_margin = 6 * longest_secret;

Failure forbidden(Failure failure) { return of_kind(ErrorKind::forbidden, std::move(failure)); }

stepper::TaskSpec command_task(std::vector<std::string> command, const ProcessRules& process,
                               const std::map<std::string, std::string>& variables) {
  stepper::TaskSpec task{.arguments = std::move(command), .workdir = process.workdir};
  for (std::string& path : paths_named_by(task.arguments.front(), process)) {
    if (check_command_rules(task.arguments, path, process))
      task.programs.push_back(std::move(path));
  }
  std::map<std::string, std::string> environment = variables;
  environment.insert(process.environment.begin(), process.environment.end());
  for (const auto& [name, value] : environment)
    task.environment.push_back(fmt::format("{}={}", name, value));
  return task;
}

Result<> check_variables(const StepAction& action, const SessionRule& rule) {
  for (const auto& [name, value] : action.all_variables()) {
    if (!rule.sets_any_variable && std::ranges::count(rule.variables, name) == 0)
      return forbidden(
          fail("the policy's `step_env` does not let a step set {}", shortened(name, 64)));
  }
  return {};
}

// The program is looked up in the policy's PATH, whatever the step sets.
Result<stepper::TaskSpec> plan_command(const StepAction& action, const Bundle& bundle) {
  const SessionRule& rule = *bundle.session;
  TRY(check_variables(action, rule));
  if (action.terminal && !rule.terminal)
    return forbidden(fail("the policy's session has no `terminal`"));
  ProcessRules process = bundle.process;
  if (action.workdir) process.workdir = normalise_path(join_path(process.workdir, *action.workdir));
  stepper::TaskSpec task = command_task(*action.command, process, action.environment);
  if (task.programs.empty()) {
    return forbidden(fail("the policy does not let a step start `{}`; its `run` rules allow {}",
                          shortened(action.command->front(), 200),
                          join(entry_programs(process), ", ")));
  }
  if (action.terminal) task.terminal_size = terminal_size_of(action);
  if (action.blocking) task.credit = std::min(bundle.limits.log, mebibytes(1)).bytes;
  return task;
}

Result<int> signal_named(const std::string& name) {
  for (const int number :
       {SIGTERM, SIGINT, SIGKILL, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGSTOP, SIGCONT}) {
    if (std::string_view(name).substr(name.starts_with("SIG") ? 3 : 0) == sigabbrev_np(number))
      return number;
  }
  return of_kind(ErrorKind::invalid_proposal,
                 fail("a signal's `name` is TERM, INT, KILL, HUP, QUIT, USR1, USR2, STOP or CONT"));
}

void plan_write(StepPlan& plan, const std::vector<WrittenFile>& files) {
  plan.task.work = Work::write;
  for (const WrittenFile& file : files) {
    plan.task.arguments.insert(
        plan.task.arguments.end(),
        {file.path, std::string(file.executable ? "x" : "") + (file.append ? "a" : ""),
         bytes_given(file.text, file.base64)});
    plan.words.push_back(file.path);
  }
}

void plan_read(StepPlan& plan, const StepAction& action, std::size_t margin) {
  plan.output_limit = {action.length.value_or(usual_read.bytes)};
  plan.margin = std::min(margin, action.offset);
  plan.task.work = Work::read;
  plan.task.arguments = {*action.read, std::to_string(action.offset - plan.margin),
                         std::to_string(plan.margin + plan.output_limit.bytes + margin)};
  plan.words = {*action.read};
}

Result<> plan_port(StepPlan& plan, const StepAction& action, const SessionRule& rule) {
  if (std::ranges::count(rule.ports, *action.port) == 0)
    return forbidden(fail("{} is not among the session's `ports`", *action.port));
  plan.output_limit = {action.length.value_or(usual_read.bytes)};
  plan.task.work = Work::port;
  plan.task.arguments = {std::to_string(*action.port), std::to_string(plan.output_limit.bytes),
                         bytes_given(action.text, action.base64)};
  plan.words = {std::to_string(*action.port)};
  return {};
}

void plan_own_work(StepPlan& plan, Work work, std::vector<std::string> arguments) {
  plan.task.work = work;
  plan.task.arguments = plan.words = std::move(arguments);
  plan.output_limit = largest_read;
}

Result<> plan_work(StepPlan& plan, const StepAction& action, const Bundle& bundle,
                   bool has_secrets) {
  const SessionRule& rule = *bundle.session;
  switch (plan.kind) {
    case StepKind::command:
      plan.task = TRY(plan_command(action, bundle));
      plan.input = action.standard_input.value_or("");
      plan.words = *action.command;
      break;
    case StepKind::cell:
      if (rule.interpreter == Interpreter::none)
        return forbidden(fail("the policy's session has no `interpreter`"));
      TRY(check_variables(action, rule));
      plan.input = *action.code;
      plan.words = {*action.code};
      break;
    case StepKind::write:
      plan_write(plan, *action.write);
      break;
    case StepKind::edit:
      plan.task = {Work::edit,
                   {*action.edit, *action.old_text, *action.new_text},
                   {},
                   {},
                   plan.task.workdir};
      plan.words = {*action.edit};
      break;
    case StepKind::read:
      plan_read(plan, action, has_secrets ? secret_margin : 0);
      break;
    case StepKind::list:
      plan.task.work = Work::list;
      plan.task.arguments = plan.words = {*action.list};
      plan.output_limit = usual_read;
      break;
    case StepKind::port:
      return plan_port(plan, action, rule);
    case StepKind::input:
      plan.input = bytes_given(action.text, action.base64);
      plan.words = {std::to_string(*action.input)};
      break;
    case StepKind::signal:
      plan.signal = TRY(signal_named(action.signal_name.value_or("TERM")));
      plan.words = {std::to_string(*action.signal), sigabbrev_np(plan.signal)};
      break;
    case StepKind::network:
      plan.words = {*action.network};
      break;
    case StepKind::stat:
      plan_own_work(plan, Work::stat, {*action.stat, std::to_string(action.depth)});
      break;
    case StepKind::make_folder:
      plan_own_work(plan, Work::make_folder, {*action.make_folder});
      break;
    case StepKind::move:
      plan_own_work(plan, Work::move, {*action.move, *action.move_to});
      break;
    case StepKind::remove:
      plan_own_work(plan, Work::remove, {*action.remove});
      break;
    case StepKind::watch:
      plan_own_work(plan, Work::watch, {*action.watch, std::to_string(action.depth)});
      break;
    case StepKind::end_context:
      plan.words = {*action.end_context};
  }
  return {};
}

// All that the caller chose, so that a command's words are no way round the budget.
Size upload_of(const StepPlan& plan, const StepAction& action) {
  Size size{plan.input.size()};
  if (plan.kind == StepKind::read || plan.kind == StepKind::list) return size;
  size.bytes += action.workdir.value_or("").size();
  for (const std::string& argument : plan.task.arguments) size.bytes += argument.size();
  for (const auto& [name, value] : action.all_variables()) size.bytes += name.size() + value.size();
  return size;
}

}  // namespace

std::string_view driver_name(Interpreter interpreter) {
  return interpreter == Interpreter::python ? "cells.py" : "cells.js";
}

std::uint64_t terminal_size_of(const StepAction& action) {
  return (std::uint64_t{action.rows != 0 ? action.rows : 24} << 16) |
         (action.columns != 0 ? action.columns : 80);
}

stepper::TaskSpec interpreter_task(const Bundle& bundle, const StepAction& cell) {
  const SessionRule& rule = *bundle.session;
  std::vector<std::string> command{std::string(program_of(rule.interpreter)),
                                   join_path(session_folder, driver_name(rule.interpreter))};
  command.insert(command.end(), rule.preload.begin(), rule.preload.end());
  stepper::TaskSpec task =
      command_task(std::move(command), bundle.process, cell.context_environment);
  task.work = Work::interpreter;
  if (cell.workdir) task.workdir = join_path(task.workdir, *cell.workdir);
  return task;
}

Result<StepPlan> plan_step(const StepAction& action, const Bundle& bundle, bool has_secrets) {
  const auto kind = kind_of(action);
  if (!kind) return of_kind(ErrorKind::invalid_proposal, Failure(kind.error()));
  StepPlan plan{.kind = *kind,
                .task = {.workdir = bundle.process.workdir},
                .time = bundle.session->step_time,
                .output_limit = bundle.limits.log};
  if (action.time_in_seconds)
    plan.time =
        std::min<Duration>(plan.time, seconds(static_cast<std::int64_t>(std::min<std::uint64_t>(
                                          *action.time_in_seconds, INT32_MAX))));
  TRY(plan_work(plan, action, bundle, has_secrets));
  plan.upload = upload_of(plan, action);
  return plan;
}

}  // namespace policyc::steps
