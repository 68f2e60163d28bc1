#include "runtime/base/text.h"
#include "runtime/steps/step_output.h"
#include "tests/fuzz/fuzz.h"

namespace policyc {

// Each line of the input is a frame from a stepper that the job has taken over. Its first byte
// chooses the stream.
void fuzz(std::string_view input) {
  constexpr std::string_view secret = "tok-4f9c2e71";
  constexpr Size download{2000};
  constexpr Size log{300};
  steps::Outflow outflow{Redactor(std::vector<SecretValue>{{"token", std::string(secret)}}),
                         download};
  steps::StepOutput output(outflow, log, 0);
  for (const std::string_view frame : split(input, '\n')) {
    if (frame.size() < 2) continue;
    if (frame[0] != 'r') {
      output.add_printed(frame[0] == 'o' ? stepper::Signal::output : stepper::Signal::error,
                         frame.substr(1));
    } else if (output.add_results(frame.substr(1)).value_or(true)) {
      break;
    }
  }
  output.finish();
  const steps::StepAnswer answer =
      required(steps::decode_answer(encode_answer(output.take())), "an answer can be sent");
  require(answer.output.size() + answer.errors.size() <= log.bytes, "`log` bounds what is printed");
  std::vector<std::string_view> texts{answer.output, answer.errors, answer.exception};
  for (const steps::CellResult& result : answer.results) texts.push_back(result.bytes);
  std::size_t size = 0;
  for (const std::string_view text : texts) size += text.size();
  require(size + outflow.room.bytes == download.bytes, "every byte counts toward `download`");
  require(!answer.output.contains(secret) && !answer.errors.contains(secret), "a secret is masked");
}

}  // namespace policyc
