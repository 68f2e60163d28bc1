// The steps that the stepper has been given, until their caller has had their last answer.
//
// A step that passes its time is killed with its descendants, and has ended only once the stepper
// says that they are gone. A cell is interrupted first, so that its variables may survive. If the
// stepper does not confirm a kill, the whole session ends.
#pragma once

#include <functional>
#include <map>
#include <optional>

#include "runtime/steps/step_output.h"
#include "runtime/steps/step_plan.h"

namespace policyc::steps {

class RunningSteps {
 public:
  // Completes the record of a step that has ended.
  using EndHandler = std::function<Result<>(StepRecord&)>;

  RunningSteps(const Bundle& bundle, FrameLink& stepper, FrameLink& caller, Outflow& outflow,
               EndHandler on_end)
      : bundle_(bundle),
        stepper_(stepper),
        caller_(caller),
        outflow_(outflow),
        on_end_(std::move(on_end)) {}

  // Unless the cell's context has one. The usual context has no name.
  void start_interpreter(const StepAction& cell = {});
  // One that was started as the first task, before the session opened.
  void adopt_interpreter() { contexts_[""].task = ++last_task_; }
  // Can it start now? An error has the kind `conflict`.
  [[nodiscard]] Result<> check_room(const StepPlan& plan, const StepAction& action) const;
  // For every kind but `network`.
  Result<> start(StepRecord record, const StepPlan& plan, const StepAction& action);
  // The answer goes to the caller when it is due. An error has the kind `conflict`.
  Result<> await(std::uint64_t number, std::uint32_t call, Patience patience);

  Result<> take(const Frame& frame);
  // Enforces deadlines, and sends the answers that are due.
  Result<> keep_time();
  [[nodiscard]] Instant deadline() const;
  [[nodiscard]] bool any_is_running() const { return !by_task_.empty(); }

 private:
  enum class Stage : std::uint8_t { running, interrupted, killed, ended };

  struct Waiter {
    std::uint32_t call;
    Instant until;
    bool wants_output;
  };

  struct Context {
    std::optional<std::uint32_t> task{};  // its interpreter
    bool has_lost_variables = false;
  };

  struct Step {
    StepRecord record;
    StepOutput output;
    std::uint32_t task = 0;
    Instant deadline{};  // of its stage
    Stage stage = Stage::running;
    bool is_late = false;
    bool is_blocking = false;
    std::optional<int> status{};
    std::string file_size{};
    std::string note{};
    std::optional<Waiter> waiter{};
  };

  void send(stepper::Signal signal, std::uint32_t task, std::string_view bytes = "");
  void control(const StepPlan& plan, const StepAction& action);
  void start_cell(Step& step, const StepAction& action);
  void end_context(const std::string& name);
  void kill(Step& step);
  Result<> take_results(Step& step, std::string_view bytes);
  Result<> end(Step& step);
  void add_dropped_output(StepRecord& record, const StepOutput& output) const;
  Result<> pass_deadline(Step& step);
  // True if that was its last.
  bool answer_if_due(Step& step);

  const Bundle& bundle_;
  FrameLink& stepper_;
  FrameLink& caller_;
  Outflow& outflow_;
  EndHandler on_end_;
  std::map<std::uint64_t, Step> steps_;
  std::map<std::uint32_t, std::uint64_t> by_task_;  // those that have not ended
  std::set<std::uint64_t> awaited_;
  std::uint32_t last_task_ = 0;
  std::map<std::string, Context> contexts_;
};

}  // namespace policyc::steps
