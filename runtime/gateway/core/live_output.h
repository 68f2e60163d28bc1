// What a job or a step prints, for a caller that wants it as it comes.
#pragma once

#include <functional>
#include <string>

#include "runtime/base/file.h"
#include "runtime/base/json.h"
#include "runtime/gateway/store/state_folder.h"

namespace policyc::gateway {

// The job wrote both. They are printable lines, and both are empty when nothing is new.
struct Printed {
  std::string output;
  std::string errors;

  [[nodiscard]] bool empty() const { return output.empty() && errors.empty(); }
};

// Is called at least every `listening_interval`. Gives false once its client has gone.
using OutputListener = std::function<bool(const Printed&)>;
inline constexpr Duration listening_interval{250};

Json to_json(const Printed& printed);

// Holds back the start of a character until its end has come.
class TextPieces {
 public:
  std::string take(std::string_view bytes, bool is_last);

 private:
  std::string unfinished_;
};

// Follows the files to which a job prints.
class JobOutput {
 public:
  explicit JobOutput(const JobFolder& folder)
      : output_{folder.standard_output()}, errors_{folder.standard_error()} {}

  // Tells `listener` all that is new.
  bool pass_on(const OutputListener& listener, bool has_ended);

 private:
  struct Log {
    std::string path;
    Fd file{};
    TextPieces text{};

    std::string read_more();
  };

  Log output_;
  Log errors_;
};

}  // namespace policyc::gateway
