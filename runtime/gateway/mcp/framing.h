// MCP's framing on standard input and output: one message a line, in each direction.
#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"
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

enum class BatchId : std::uint64_t { none = 0 };

// The responses to a batch, which leave as one line once the last of them is known.
class Batches {
 public:
  BatchId open(std::size_t members);
  // Once for each member, with an empty text for one that gets no response. After the last it
  // gives the line to send, unless no member got one.
  std::optional<std::string> settle(BatchId batch, std::string_view response);
  [[nodiscard]] Size held() const { return held_; }

 private:
  struct Batch {
    std::size_t unsettled = 0;
    std::string responses{};
  };

  std::map<BatchId, Batch> open_;
  std::uint64_t count_ = 0;
  Size held_;
};

// Lines on their way out. A client that does not read them blocks no thread.
class Outbox {
 public:
  explicit Outbox(int descriptor) : descriptor_(descriptor) {}

  void add(std::string line);
  // Writes what the descriptor takes without blocking.
  Result<> send();
  [[nodiscard]] Size backlog() const { return backlog_; }

 private:
  int descriptor_;
  std::deque<std::string> lines_;
  std::size_t sent_of_first_ = 0;
  Size backlog_;
};

}  // namespace policyc::gateway::mcp
