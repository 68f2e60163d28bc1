// Reads the evidence log as lines, from either end. It takes no lock, and leaves out a last line
// that is still being written. A missing log has no lines.
#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "runtime/evidence/record.h"
#include "runtime/home/home.h"

namespace policyc::evidence {

using LineVisitor = std::function<Result<>(std::string_view)>;

// Each line, until `visit` fails.
Result<> read_lines(int file, const LineVisitor& visit);
Result<> for_each_line(const Home& home, const LineVisitor& visit);

// Parses the records of one event whose line holds `needle`.
Result<> for_each_record(const Home& home, Event event, std::string_view needle,
                         const std::function<Result<>(const Record&)>& visit);

enum class Reading : std::uint8_t { go_on, stop };
// It is given a line, and the log's length up to and with that line.
using BackwardVisitor = std::function<Result<Reading>(std::string_view, Size)>;

// Each line, the last first.
Result<> read_lines_backwards(int file, const BackwardVisitor& visit);
Result<> for_each_line_backwards(const Home& home, const BackwardVisitor& visit);

}  // namespace policyc::evidence
