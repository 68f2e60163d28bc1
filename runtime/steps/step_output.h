// What steps print, from the stepper to their caller: masked, counted and bounded.
#pragma once

#include <array>
#include <set>
#include <string>

#include "runtime/rules/redaction/redaction.h"
#include "runtime/stepper/link/stepper_link.h"
#include "runtime/steps/link/session_link.h"

namespace policyc::steps {

// What all of a session's steps share.
struct Outflow {
  Redactor redactor;
  Size room;                       // left of `download`
  std::set<std::string> leaked{};  // the names of secrets
  std::string recent{};            // the last bytes that were printed, unmasked
};

// A secret may be printed half by one step and half by the next, so each stream is searched as the
// continuation of whatever was printed last.
class MaskedStream {
 public:
  std::string feed(std::string_view bytes, Outflow& outflow);
  std::string finish(Outflow& outflow);

 private:
  std::string settled(std::string clean, Outflow& outflow);

  std::optional<Redactor> redactor_;
  std::size_t repeated_ = 0;  // how many of the next clean bytes are the earlier step's
};

class StepOutput {
 public:
  // `margin` bytes at the start of its output are searched, and not kept.
  StepOutput(Outflow& outflow, Size limit, std::size_t margin)
      : outflow_(&outflow), limit_(limit), margin_(margin) {}

  void add_printed(stepper::Signal stream, std::string_view bytes);
  // For a cell. True once the interpreter has said that it is done.
  Result<bool> add_results(std::string_view bytes);
  void finish();
  // For a step that waits for its reader: the limit is then on each answer. The stepper may read a
  // last pipeful beyond its credit.
  void limit_each_answer(Size more) {
    limit_.bytes += more.bytes;
    limits_each_answer_ = true;
  }

  // For a read, whose `length` must not cut the reason why it failed.
  void limit_output_alone() { limits_output_alone_ = true; }

  [[nodiscard]] bool has_news() const { return !answer_.output.empty() || !answer_.errors.empty(); }
  [[nodiscard]] std::uint64_t dropped() const { return dropped_before_ + answer_.dropped; }
  [[nodiscard]] bool has_exception() const { return has_exception_; }
  // What was gathered since the last call.
  StepAnswer take();

 private:
  void keep(std::string& place, std::string_view clean, std::uint64_t room);
  void end_result();

  Outflow* outflow_;
  Size limit_;
  std::size_t margin_;
  std::array<MaskedStream, 2> streams_;
  StepAnswer answer_;
  std::string header_;  // of the result that is arriving
  std::string result_;
  std::uint64_t result_left_ = 0;
  bool drops_result_ = false;
  std::uint64_t results_size_ = 0;
  bool has_exception_ = false;
  bool limits_each_answer_ = false;
  bool limits_output_alone_ = false;
  std::uint64_t dropped_before_ = 0;  // in earlier answers
};

}  // namespace policyc::steps
