// `policyrun run --steps` has a socket as its standard input. Each frame from the other side is a
// call with a number of the caller's choosing, and the frames that answer it have that number.
//
//                  ←  opened
//   step           →
//                  ←  admitted, and later an answer; or a refusal
//   wait           →
//                  ←  an answer, or a refusal
//   export         →
//                  ←  exported, or a refusal
//   close          →  the receipt is the answer
//
// Only a step makes the job do anything, so only a step is signed.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/frame_link.h"
#include "runtime/format/receipt.h"

namespace policyc::steps {

inline constexpr Size call_size_limit = mebibytes(128);

// NOLINTNEXTLINE(performance-enum-size): any number that a sender makes up must fit
enum class CallKind : std::uint32_t {
  step,            // a Patience and the envelope, as parts
  wait,            // a Patience and the step's number
  export_outputs,  // a new folder for the files
  close,           // the status that the session is to end with, if that is not 0
  opened,          // the session's identity and the request's digest
  admitted,
  answer,
  exported,  // the signed ExportRecord
  refusal,   // an ErrorKind and a message
};

// When a step that is still running is answered all the same. It goes on, and can be waited for.
struct Patience {
  Duration time = Duration::max();
  bool ends_at_output = false;
};

struct CellResult {
  std::string type;  // a name of `CellPart`, from "text" to "figure"
  std::string bytes;
};

inline constexpr std::size_t result_count_limit = 100;
inline constexpr std::string_view results_left_out =
    "results were left out: an answer holds at most 100, and 16MiB";
// The note of an answer that comes early for that reason.
inline constexpr std::string_view another_call_waits = "another call now waits for this step";

// The job chose every byte but those of `record` and `note`. Secrets are masked.
struct StepAnswer {
  StepRecord record{};
  std::string output{};  // since the last answer about this step
  std::string errors{};
  std::uint64_t dropped = 0;  // bytes beyond `log` or `download`
  std::vector<CellResult> results{};
  std::string exception{};
  std::optional<std::uint64_t> file_size{};
  std::string note{};
  std::uint64_t system_error = 0;  // the errno of a step that failed, if it has one
};

std::string encode_call(Patience patience, const std::string& subject);
Result<std::pair<Patience, std::string>> decode_call(std::string_view bytes);
std::string encode_answer(const StepAnswer& answer);
Result<StepAnswer> decode_answer(std::string_view bytes);
std::string encode_refusal(const Error& error);
Error decode_refusal(std::string_view bytes);

inline void queue(FrameLink& link, CallKind kind, std::uint32_t call, std::string_view bytes = "") {
  link.queue(std::to_underlying(kind), call, bytes);
}

}  // namespace policyc::steps
