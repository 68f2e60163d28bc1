#include "runtime/gateway/core/live_output.h"

#include <fcntl.h>

#include <bit>
#include <utility>

#include "runtime/base/text.h"
#include "runtime/gateway/core/job_report.h"

namespace policyc::gateway {
namespace {

constexpr std::size_t log_piece_size = 64UL << 10;

// How many bytes at the end begin a character of UTF-8, and are too few for it.
std::size_t unfinished_length(std::string_view bytes) {
  for (std::size_t length = 1; length <= std::min<std::size_t>(bytes.size(), 3); ++length) {
    const auto ones = static_cast<std::size_t>(
        std::countl_one(static_cast<unsigned char>(bytes[bytes.size() - length])));
    if (ones != 1) return ones > length ? length : 0;
  }
  return 0;
}

}  // namespace

Json to_json(const Printed& printed) {
  return Json::Object{{"untrusted", Json::Object{{"notice", untrusted_notice},
                                                 {"stdout", printed.output},
                                                 {"stderr", printed.errors}}}};
}

std::string TextPieces::take(std::string_view bytes, bool is_last) {
  std::string text = std::exchange(unfinished_, "").append(bytes);
  // A carriage return is kept only before a line feed, so it waits for the next byte too.
  const std::size_t held = text.ends_with('\r') ? 1 : unfinished_length(text);
  if (!is_last) unfinished_ = text.substr(text.size() - held);
  return printable_lines(std::string_view(text).substr(0, text.size() - unfinished_.size()));
}

std::string JobOutput::Log::read_more() {
  if (!file) file = open_file(path, O_RDONLY).value_or(Fd());
  std::string bytes(file ? log_piece_size : 0, '\0');
  bytes.resize(file ? read_some(file.get(), bytes.data(), bytes.size()).value_or(0) : 0);
  return bytes;
}

bool JobOutput::pass_on(const OutputListener& listener, bool has_ended) {
  for (bool has_more = true; has_more;) {
    const std::string output = output_.read_more();
    const std::string errors = errors_.read_more();
    has_more = output.size() == log_piece_size || errors.size() == log_piece_size;
    const bool is_last = has_ended && !has_more;
    if (!listener({output_.text.take(output, is_last), errors_.text.take(errors, is_last)}))
      return false;
  }
  return true;
}

}  // namespace policyc::gateway
