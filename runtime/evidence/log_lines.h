// Reads the evidence log as lines, from either end, and picks fields out of a line without parsing
// it. That is a hundred times quicker, and checks nothing: parse the line before acting on it.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/base/digest.h"

namespace policyc::evidence {

// Each complete line, until `visit` fails.
Result<> read_lines(int file, const std::function<Result<>(std::string_view)>& visit);

enum class Reading : std::uint8_t { go_on, stop };
// It is given a line, and the log's length up to and with that line.
using BackwardVisitor = std::function<Result<Reading>(std::string_view, Size)>;

// Each complete line, the last first.
Result<> read_lines_backwards(int file, const BackwardVisitor& visit);
// A missing log has none.
Result<> for_each_line_backwards(const std::string& home, const BackwardVisitor& visit);

std::optional<std::uint64_t> sequence_in(std::string_view line);
std::optional<Digest> previous_in(std::string_view line);
std::optional<Timestamp> time_in(std::string_view line);
// Empty if the record is about no attempt.
std::string_view attempt_in(std::string_view line);

}  // namespace policyc::evidence
