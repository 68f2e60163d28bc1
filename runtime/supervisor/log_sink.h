// Where a job's stdout or stderr goes. A reader that stalls slows the job, never the supervisor.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/redaction.h"
#include "runtime/support/file.h"

namespace policyc {

class LogSink {
 public:
  // Without a descriptor it only collects.
  LogSink() = default;
  // The file if there is one, or else our own `standard_descriptor`.
  static Result<LogSink> open(const std::optional<std::string>& file, int standard_descriptor);

  // Before the first `add`.
  void redact(Redactor redactor) { redactor_ = std::move(redactor); }
  // For a terminal, whatever could control it is escaped.
  void add(std::string_view bytes);
  void end_of_stream();
  // Writes what the reader will take now. Fails once it is gone or the disk is full.
  Result<> flush();

  [[nodiscard]] bool is_backed_up() const { return target_ && !pending_.empty(); }
  [[nodiscard]] int descriptor() const { return target_.get(); }
  [[nodiscard]] const std::string& collected() const { return pending_; }
  // The names of the secrets that were masked.
  [[nodiscard]] const std::set<std::string>& leaked() const { return redactor_.found(); }

 private:
  void add_clean(std::string_view bytes);

  Redactor redactor_;
  Fd target_;
  bool is_terminal_ = false;
  bool is_regular_ = false;
  std::string pending_;
  std::string unfinished_;  // the start of a character or of CRLF
};

}  // namespace policyc
