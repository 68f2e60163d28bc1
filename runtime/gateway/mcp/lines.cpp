#include "runtime/gateway/mcp/lines.h"

#include <utility>

#include "runtime/base/json.h"

namespace policyc::gateway::mcp {

constexpr std::size_t longest_member = 4096;

void Outline::add(std::string_view bytes) {
  for (const char byte : bytes) {
    const bool ends_member = depth_ == 1 && !in_string_ && (byte == ',' || byte == '}');
    if (ends_member) {
      end_member();
    } else if (depth_ > 0 && member_.size() < longest_member) {
      member_ += byte;
    }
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
  }
}

void Outline::end_member() {
  const std::string member = std::exchange(member_, {});
  if (member.size() == longest_member || ids_.size() > longest_member) return;
  // The name may be written with escapes.
  if (!member.contains("\"id\"") && !member.contains("\\u")) return;
  const auto parsed = parse_json("{" + member + "}");
  if (parsed && parsed->find("id") != nullptr) ids_ += (ids_.empty() ? "" : ",") + member;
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

}  // namespace policyc::gateway::mcp
