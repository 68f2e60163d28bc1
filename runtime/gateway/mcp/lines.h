// MCP's framing on stdio: one message a line.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/support/units.h"

namespace policyc::mcp {

// The outermost members of a JSON object, with whatever is nested left out, in bounded memory.
// It yields the id of a request that cannot be parsed, so that its sender is not left waiting.
class Outline {
 public:
  void add(std::string_view bytes);
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  std::string text_;
  std::size_t depth_ = 0;
  bool in_string_ = false;
  bool escaped_ = false;
};

struct Line {
  std::string text;  // empty if it is too long
  Outline outline;
  bool is_too_long = false;
};

class LineSplitter {
 public:
  explicit LineSplitter(Size longest) : longest_(longest) {}

  // The lines that `bytes` complete.
  std::vector<Line> add(std::string_view bytes);
  [[nodiscard]] bool has_unfinished() const { return line_.is_too_long || !line_.text.empty(); }
  Line take_unfinished();

 private:
  Size longest_;
  Line line_;
};

}  // namespace policyc::mcp
