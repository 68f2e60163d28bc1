#include "runtime/steps/running_steps.h"

#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"

namespace policyc::steps {
namespace {

using stepper::Signal;

constexpr std::size_t running_step_limit = 256;
constexpr std::size_t unanswered_step_limit = 1024;
constexpr std::size_t context_limit = 32;
constexpr Duration interrupt_patience = seconds(2);
constexpr Duration kill_patience = seconds(10);
constexpr Size last_pipefuls = mebibytes(4);

Failure conflict(Failure failure) { return of_kind(ErrorKind::conflict, std::move(failure)); }

}  // namespace

void RunningSteps::send(Signal signal, std::uint32_t task, std::string_view bytes) {
  stepper::queue(stepper_, signal, task, bytes);
}

void RunningSteps::start_interpreter(const StepAction& cell) {
  std::optional<std::uint32_t>& task = contexts_[cell.context.value_or("")].task;
  if (task) return;
  task = ++last_task_;
  send(Signal::start, *task, encode_spec(interpreter_task(bundle_, cell)));
}

void RunningSteps::start_cell(Step& step, const StepAction& action) {
  const std::string name = action.context.value_or("");
  if (std::exchange(contexts_[name].has_lost_variables, false))
    step.note = "the interpreter had ended, so this cell ran in a new one";
  start_interpreter(action);
  step.task = *contexts_[name].task;
  const std::string variables =
      action.environment.empty() ? "" : canonical_json(encode(action.environment)) + "\n";
  const auto part =
      variables.empty() ? stepper::CellPart::code : stepper::CellPart::code_with_variables;
  send(Signal::input, step.task,
       fmt::format("{}{:08x}{}{}", std::to_underlying(part), variables.size() + action.code->size(),
                   variables, *action.code));
}

void RunningSteps::end_context(const std::string& name) {
  const auto ended = contexts_.extract(name);
  if (!ended || !ended.mapped().task) return;
  const std::uint32_t task = *ended.mapped().task;
  if (const auto cell = by_task_.find(task); cell != by_task_.end())
    return kill(steps_.at(cell->second));
  send(Signal::kill, task);
}

Result<> RunningSteps::check_room(const StepPlan& plan, const StepAction& action) const {
  if (const auto number = action.input ? action.input : action.signal) {
    const auto found = steps_.find(*number);
    if (found == steps_.end() || found->second.stage == Stage::ended)
      return conflict(fail("step {} is not running", *number));
    if (action.input && found->second.record.kind != StepKind::command)
      return conflict(fail("step {} is no command", *number));
    return {};
  }
  if (by_task_.size() >= running_step_limit || steps_.size() >= unanswered_step_limit)
    return conflict(fail("too many steps are running, or have not been waited for"));
  if (plan.kind != StepKind::cell) return {};
  const auto context = contexts_.find(action.context.value_or(""));
  if (context == contexts_.end())
    return contexts_.size() < context_limit
               ? Result<>()
               : conflict(fail("a session has at most {} contexts; end one", context_limit));
  if (const auto cell = by_task_.find(context->second.task.value_or(0)); cell != by_task_.end())
    return conflict(fail(
        "step {} is a cell that is still running; wait for it, or send it a signal", cell->second));
  return {};
}

void RunningSteps::control(const StepPlan& plan, const StepAction& action) {
  Step& step = steps_.at(action.input ? *action.input : *action.signal);
  if (plan.signal == SIGKILL) return kill(step);
  if (plan.signal != 0) send(Signal::signal, step.task, std::to_string(plan.signal));
  if (!plan.input.empty()) send(Signal::input, step.task, plan.input);
  if (action.ends_input) send(Signal::end_input, step.task);
  if (action.rows != 0 || action.columns != 0)
    send(Signal::resize, step.task, std::to_string(terminal_size_of(action)));
}

Result<> RunningSteps::start(StepRecord record, const StepPlan& plan, const StepAction& action) {
  const std::uint64_t number = record.number;
  Step& step = steps_
                   .emplace(number, Step{std::move(record),
                                         StepOutput(outflow_, plan.output_limit, plan.margin)})
                   .first->second;
  if (plan.kind == StepKind::input || plan.kind == StepKind::signal) {
    control(plan, action);
    return end(step);
  }
  if (plan.kind == StepKind::end_context) {
    end_context(*action.end_context);
    return end(step);
  }
  step.deadline = monotonic_time() + plan.time;
  if (plan.kind == StepKind::cell) {
    start_cell(step, action);
  } else {
    step.task = ++last_task_;
    step.is_blocking = action.blocking;
    if (action.read || action.port) step.output.limit_output_alone();
    if (action.blocking) step.output.limit_each_answer(last_pipefuls);
    send(Signal::start, step.task, encode_spec(plan.task));
    if (!plan.input.empty()) send(Signal::input, step.task, plan.input);
    if (!action.background && !action.terminal) send(Signal::end_input, step.task);
  }
  by_task_[step.task] = number;
  return {};
}

Result<> RunningSteps::await(std::uint64_t number, std::uint32_t call, Patience patience) {
  const auto found = steps_.find(number);
  if (found == steps_.end())
    return conflict(fail("step {} is not running, and has no answer left to give", number));
  Step& step = found->second;
  // The earlier caller may have gone, and must not take this one's output.
  if (step.waiter) {
    StepAnswer nothing_yet{.record = step.record, .note = std::string(another_call_waits)};
    nothing_yet.record.end = StepEnd::unfinished;
    queue(caller_, CallKind::answer, step.waiter->call, encode_answer(nothing_yet));
  }
  step.waiter = {call, monotonic_time() + patience.time, patience.ends_at_output};
  awaited_.insert(number);
  return {};
}

void RunningSteps::kill(Step& step) {
  if (step.stage == Stage::killed) return;
  step.stage = Stage::killed;
  step.deadline = monotonic_time() + kill_patience;
  send(Signal::kill, step.task);
}

Result<> RunningSteps::take_results(Step& step, std::string_view bytes) {
  if (step.record.kind != StepKind::cell) {
    step.file_size = bytes.substr(0, 20);
    return {};
  }
  if (step.stage == Stage::killed) return {};
  const Result<bool> is_done = step.output.add_results(bytes);
  if (!is_done) kill(step);
  return is_done.value_or(false) ? end(step) : Result<>();
}

Result<> RunningSteps::take(const Frame& frame) {
  const auto signal = static_cast<Signal>(frame.kind);
  if (signal < Signal::output || signal > Signal::gone)
    return fail("the process that runs its steps spoke out of turn");
  for (auto& [name, context] : contexts_) {
    if (signal == Signal::ended && frame.number == context.task)
      context = {.has_lost_variables = !by_task_.contains(frame.number)};
  }
  const auto found = by_task_.find(frame.number);
  if (found == by_task_.end()) return {};
  Step& step = steps_.at(found->second);
  if (signal == Signal::results) return take_results(step, frame.bytes);
  if (signal == Signal::output || signal == Signal::error) {
    if (!frame.bytes.empty()) step.output.add_printed(signal, frame.bytes);
    return {};
  }
  if (signal == Signal::ended)
    step.status = static_cast<int>(parse_unsigned(frame.bytes).value_or(SIGKILL));
  if (signal == Signal::gone && !step.status) step.status = SIGKILL;
  return signal == Signal::gone || step.stage != Stage::killed ? end(step) : Result<>();
}

Result<> RunningSteps::end(Step& step) {
  by_task_.erase(step.task);
  step.stage = Stage::ended;
  step.output.finish();
  StepRecord& record = step.record;
  const int status = step.status.value_or(0);
  if (step.status && (record.kind == StepKind::command || record.kind == StepKind::cell)) {
    record.end = WIFSIGNALED(status) ? StepEnd::signalled : StepEnd::exited;
    (WIFSIGNALED(status) ? record.signal : record.exit_code) =
        WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    if (record.kind == StepKind::cell)
      step.note = "the interpreter has ended, and its variables are lost";
  } else if (status != 0) {
    record.end = StepEnd::failed;
  } else {
    record.end = step.output.has_exception() ? StepEnd::error : StepEnd::done;
  }
  if (step.is_late) record.end = StepEnd::time;
  add_dropped_output(record, step.output);
  return on_end_(record);
}

void RunningSteps::add_dropped_output(StepRecord& record, const StepOutput& output) const {
  const bool is_spent = outflow_.room.bytes == 0;
  // The margin after a read's range was not asked for.
  if (output.dropped() == 0 || (record.kind == StepKind::read && !is_spent)) return;
  const std::uint64_t allowed = (is_spent ? bundle_.session->download : bundle_.limits.log).bytes;
  record.limit_events.push_back(
      {is_spent ? "download" : "log", allowed, allowed + output.dropped(), "bytes"});
}

Result<> RunningSteps::pass_deadline(Step& step) {
  if (step.stage == Stage::killed) return fail("step {} could not be ended", step.record.number);
  step.is_late = true;
  if (step.stage == Stage::running && step.record.kind == StepKind::cell) {
    step.stage = Stage::interrupted;
    step.deadline = monotonic_time() + interrupt_patience;
    send(Signal::signal, step.task, std::to_string(SIGINT));
  } else {
    kill(step);
  }
  return {};
}

bool RunningSteps::answer_if_due(Step& step) {
  const Waiter waiter = *step.waiter;
  const bool has_ended = step.stage == Stage::ended;
  if (!has_ended && monotonic_time() < waiter.until &&
      !(waiter.wants_output && step.output.has_news()))
    return false;
  step.waiter.reset();
  StepAnswer answer = step.output.take();
  answer.record = step.record;
  if (!step.note.empty()) answer.note = std::exchange(step.note, "");
  if (const int status = step.status.value_or(0);
      step.record.end == StepEnd::failed && WIFEXITED(status))
    answer.system_error = static_cast<std::uint64_t>(WEXITSTATUS(status));
  if (step.record.kind == StepKind::read) {
    answer.file_size = parse_unsigned(step.file_size);
    // The margin after the range was not asked for.
    if (outflow_.room.bytes > 0) answer.dropped = 0;
  }
  if (!has_ended) add_dropped_output(answer.record, step.output);
  queue(caller_, CallKind::answer, waiter.call, encode_answer(answer));
  if (step.is_blocking && !has_ended)
    send(Signal::credit, step.task,
         std::to_string(std::min(bundle_.limits.log, mebibytes(1)).bytes));
  return has_ended;
}

Result<> RunningSteps::keep_time() {
  for (const auto& [task, number] : by_task_) {
    Step& step = steps_.at(number);
    if (monotonic_time() >= step.deadline) TRY(pass_deadline(step));
  }
  std::erase_if(awaited_, [&](std::uint64_t number) {
    Step& step = steps_.at(number);
    if (!answer_if_due(step)) return !step.waiter;
    steps_.erase(number);
    return true;
  });
  return {};
}

Instant RunningSteps::deadline() const {
  Instant next = Instant::max();
  for (const auto& [task, number] : by_task_) {
    const Step& step = steps_.at(number);
    next = std::min({next, step.deadline, step.waiter ? step.waiter->until : next});
  }
  return next;
}

}  // namespace policyc::steps
