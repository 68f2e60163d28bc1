#include "runtime/steps/step_output.h"

#include <algorithm>
#include <charconv>

#include "runtime/format/step.h"

namespace policyc::steps {
namespace {

using stepper::CellPart;

constexpr std::size_t remembered_bytes = 4096;
constexpr Size largest_traceback = mebibytes(1);
constexpr Size largest_complaint = kibibytes(8);
// An answer must fit one message, whatever the policy's `log`.
constexpr Size largest_answer = mebibytes(64);

const char* type_of(CellPart part) {
  for (const auto& [known, name] : {std::pair{CellPart::value, "value"},
                                    {CellPart::html, "html"},
                                    {CellPart::markdown, "markdown"},
                                    {CellPart::svg, "svg"},
                                    {CellPart::latex, "latex"},
                                    {CellPart::png, "png"},
                                    {CellPart::figure, "figure"}}) {
    if (part == known) return name;
  }
  return "text";
}

}  // namespace

std::string MaskedStream::settled(std::string clean, Outflow& outflow) {
  outflow.leaked.insert(redactor_->found().begin(), redactor_->found().end());
  const std::size_t old = std::min(repeated_, clean.size());
  repeated_ -= old;
  return clean.erase(0, old);
}

std::string MaskedStream::feed(std::string_view bytes, Outflow& outflow) {
  if (outflow.redactor.is_idle()) return std::string(bytes);
  std::string clean;
  if (!redactor_) {
    redactor_ = outflow.redactor;
    repeated_ = outflow.recent.size();
    redactor_->feed(outflow.recent, clean);
  }
  redactor_->feed(bytes, clean);
  outflow.recent += bytes;
  outflow.recent.erase(0,
                       outflow.recent.size() - std::min(outflow.recent.size(), remembered_bytes));
  return settled(std::move(clean), outflow);
}

std::string MaskedStream::finish(Outflow& outflow) {
  if (!redactor_) return "";
  std::string clean;
  redactor_->finish(clean);
  return settled(std::move(clean), outflow);
}

void StepOutput::keep(std::string& place, std::string_view clean, std::uint64_t room) {
  const std::string_view kept = clean.substr(0, std::min(room, outflow_->room.bytes));
  place += kept;
  outflow_->room.bytes -= kept.size();
  answer_.dropped += clean.size() - kept.size();
}

void StepOutput::add_printed(stepper::Signal stream, std::string_view bytes) {
  const bool is_output = stream == stepper::Signal::output;
  MaskedStream& masked = streams_.at(is_output ? 0 : 1);
  const std::string clean =
      bytes.empty() ? masked.finish(*outflow_) : masked.feed(bytes, *outflow_);
  const std::size_t skipped = is_output ? std::min(margin_, clean.size()) : 0;
  margin_ -= skipped;
  if (!is_output && limits_output_alone_)
    return keep(answer_.errors, clean, largest_complaint.bytes - answer_.errors.size());
  const std::uint64_t limit = std::min(limit_, largest_answer).bytes;
  const std::uint64_t used =
      std::min<std::uint64_t>(limit, answer_.output.size() + answer_.errors.size());
  keep(is_output ? answer_.output : answer_.errors, std::string_view(clean).substr(skipped),
       limit - used);
}

void StepOutput::finish() {
  add_printed(stepper::Signal::output, "");
  add_printed(stepper::Signal::error, "");
}

// Half a picture is of no use, so a result is kept whole or dropped whole.
Result<bool> StepOutput::add_results(std::string_view bytes) {
  while (!bytes.empty()) {
    if (header_.size() < stepper::cell_header_size) {
      const std::string_view part = bytes.substr(0, stepper::cell_header_size - header_.size());
      header_ += part;
      bytes.remove_prefix(part.size());
      if (header_.size() < stepper::cell_header_size) break;
      const char* end = header_.data() + header_.size();
      if (std::from_chars(&header_[1], end, result_left_, 16).ptr != end)
        return fail("the interpreter's answer is damaged");
      if (static_cast<CellPart>(header_[0]) == CellPart::done) return true;
      const bool is_error = static_cast<CellPart>(header_[0]) == CellPart::error;
      const bool fits = is_error
                            ? answer_.exception.size() + result_left_ <= largest_traceback.bytes
                            : results_size_ + result_left_ <= largest_read.bytes &&
                                  answer_.results.size() < result_count_limit;
      drops_result_ = !fits || result_left_ > outflow_->room.bytes;
      if (!fits) answer_.note = results_left_out;
      if (fits) (drops_result_ ? answer_.dropped : results_size_) += result_left_;
    }
    const std::string_view part = bytes.substr(0, result_left_);
    if (!drops_result_) result_ += part;
    bytes.remove_prefix(part.size());
    result_left_ -= part.size();
    if (result_left_ == 0) end_result();
  }
  return false;
}

void StepOutput::end_result() {
  const auto part = static_cast<CellPart>(std::exchange(header_, "")[0]);
  has_exception_ |= part == CellPart::error;
  if (drops_result_) return;
  MaskedStream stream;
  std::string clean = stream.feed(std::exchange(result_, ""), *outflow_);
  clean += stream.finish(*outflow_);
  if (part == CellPart::error) return keep(answer_.exception, clean, clean.size());
  keep(answer_.results.emplace_back(type_of(part), "").bytes, clean, clean.size());
}

StepAnswer StepOutput::take() {
  results_size_ = 0;
  dropped_before_ += answer_.dropped;
  if (!limits_each_answer_)
    limit_.bytes -=
        std::min<std::uint64_t>(limit_.bytes, answer_.output.size() + answer_.errors.size());
  return std::exchange(answer_, {});
}

}  // namespace policyc::steps
