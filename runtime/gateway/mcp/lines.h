// MCP's framing on stdio: one message a line.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/units.h"

namespace policyc::gateway::mcp {

// The `id` among the outermost members of a JSON object, found in bounded memory. It is for a
// request that cannot be parsed, so that its sender is not left waiting.
class Outline {
 public:
  void add(std::string_view bytes);
  // An object with each `id` that has arrived whole.
  [[nodiscard]] std::string text() const { return "{" + ids_ + "}"; }

 private:
  void end_member();

  std::string ids_;
  std::string member_;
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

}  // namespace policyc::gateway::mcp
