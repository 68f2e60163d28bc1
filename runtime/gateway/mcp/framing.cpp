#include "runtime/gateway/mcp/framing.h"

#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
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

BatchId Batches::open(std::size_t members) {
  const BatchId id{++count_};
  open_[id].unsettled = members;
  return id;
}

std::optional<std::string> Batches::settle(BatchId batch, std::string_view response) {
  auto& [unsettled, responses] = open_.at(batch);
  if (!response.empty()) {
    responses += responses.empty() ? '[' : ',';
    responses += response;
    held_.bytes += response.size() + 1;
  }
  if (--unsettled > 0) return std::nullopt;
  std::string line = std::move(responses);
  open_.erase(batch);
  held_.bytes -= line.size();
  if (line.empty()) return std::nullopt;
  return std::move(line) + ']';
}

void Outbox::add(std::string line) {
  lines_.push_back(std::move(line) + '\n');
  backlog_.bytes += lines_.back().size();
}

// O_NONBLOCK would also affect whoever shares the descriptor. A writable pipe takes PIPE_BUF bytes.
Result<> Outbox::send() {
  pollfd output{.fd = descriptor_, .events = POLLOUT};
  while (!lines_.empty() && poll(&output, 1, 0) > 0) {
    const auto part = std::string_view(lines_.front()).substr(sent_of_first_, PIPE_BUF);
    const ssize_t written = write(descriptor_, part.data(), part.size());
    if (written < 0 && (errno == EAGAIN || errno == EINTR)) break;
    if (written < 0) return fail_errno("cannot write to the client");
    sent_of_first_ += static_cast<std::size_t>(written);
    backlog_.bytes -= static_cast<std::size_t>(written);
    if (sent_of_first_ == lines_.front().size()) {
      lines_.pop_front();
      sent_of_first_ = 0;
    }
  }
  return {};
}

}  // namespace policyc::gateway::mcp
