#include "runtime/gateway/mcp/lines.h"

#include <utility>

namespace policyc::mcp {

void Outline::add(std::string_view bytes) {
  constexpr std::size_t longest_outline = 4096;
  for (const char byte : bytes) {
    const std::size_t depth_before = depth_;
    if (escaped_) {
      escaped_ = false;
    } else if (byte == '"') {
      in_string_ = !in_string_;
    } else if (in_string_) {
      escaped_ = byte == '\\';
    } else if (byte == '{' || byte == '[') {
      ++depth_;
    } else if ((byte == '}' || byte == ']') && depth_ > 0) {
      --depth_;
    }
    if ((depth_before <= 1 || depth_ <= 1) && text_.size() < longest_outline) text_ += byte;
  }
}

std::vector<Line> LineSplitter::add(std::string_view bytes) {
  std::vector<Line> lines;
  while (true) {
    const std::size_t end = bytes.find('\n');
    const std::string_view part = bytes.substr(0, end);
    line_.outline.add(part);
    if (line_.text.size() + part.size() > longest_.bytes) {
      line_.is_too_long = true;
      std::string().swap(line_.text);
    }
    if (!line_.is_too_long) line_.text += part;
    if (end == std::string_view::npos) return lines;
    lines.push_back(take_unfinished());
    bytes.remove_prefix(end + 1);
  }
}

Line LineSplitter::take_unfinished() { return std::exchange(line_, {}); }

}  // namespace policyc::mcp
