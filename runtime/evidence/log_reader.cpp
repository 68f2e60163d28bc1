#include "runtime/evidence/log_reader.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "runtime/base/file.h"

namespace policyc::evidence {
namespace {

constexpr std::size_t largest_chunk = std::size_t{256} << 10;

Failure too_long() { return fail("a record is longer than {}", to_string(record_size_limit)); }

// The index after the last line break in `text`, or else 0.
std::size_t last_line_start(std::string_view text) {
  const auto* found = static_cast<const char*>(memrchr(text.data(), '\n', text.size()));
  return found == nullptr ? 0 : static_cast<std::size_t>(found - text.data()) + 1;
}

}  // namespace

Result<> read_lines(int file, const LineVisitor& visit) {
  std::string buffer(largest_chunk, '\0');
  std::size_t kept = 0;
  while (const std::size_t got = TRY(read_some(file, &buffer[kept], buffer.size() - kept))) {
    std::string_view rest(buffer.data(), kept + got);
    for (std::size_t end = rest.find('\n', kept); end != rest.npos; end = rest.find('\n')) {
      TRY(visit(rest.substr(0, end)));
      rest.remove_prefix(end + 1);
    }
    kept = rest.size();
    if (kept > record_size_limit.bytes) return too_long();
    std::memmove(buffer.data(), rest.data(), kept);
    if (kept == buffer.size()) buffer.resize(2 * kept);
  }
  return {};
}

Result<> for_each_line(const Home& home, const LineVisitor& visit) {
  const auto file = open_file(home.log(), O_RDONLY);
  if (!file && file.error().system_code == ENOENT) return {};
  if (!file) return Failure(file.error());
  return read_lines(file->get(), visit);
}

Result<> for_each_record(const Home& home, Event event, std::string_view needle,
                         const std::function<Result<>(const Record&)>& visit) {
  return for_each_line(home, [&](std::string_view line) -> Result<> {
    if (!may_be(line, event) || !line.contains(needle)) return {};
    const Record record = TRY(within("the evidence log is damaged", parse_record(line)));
    return record.event == event ? visit(record) : Result<>();
  });
}

Result<> read_lines_backwards(int file, const BackwardVisitor& visit) {
  const off_t length = lseek(file, 0, SEEK_END);
  if (length < 0) return fail_errno("cannot read");
  std::string buffer;
  std::size_t chunk = 8192;  // most readers want only the last few lines
  for (auto end = static_cast<std::uint64_t>(length); end > 0;) {
    const std::uint64_t start = end - std::min<std::uint64_t>(end, chunk);
    buffer.resize(end - start);
    const ssize_t got = pread(file, buffer.data(), buffer.size(), static_cast<off_t>(start));
    if (got < 0) return fail_errno("cannot read");
    // Whatever follows the last line break is torn.
    std::string_view rest(buffer.data(), static_cast<std::size_t>(got));
    rest = rest.substr(0, last_line_start(rest));
    bool has_visited = false;
    while (!rest.empty()) {
      const std::size_t begin = last_line_start(rest.substr(0, rest.size() - 1));
      if (begin == 0 && start > 0) break;
      if (TRY(visit(rest.substr(begin, rest.size() - 1 - begin), {start + rest.size()})) ==
          Reading::stop)
        return {};
      has_visited = true;
      rest = rest.substr(0, begin);
    }
    if (!has_visited && chunk > record_size_limit.bytes) return too_long();
    if (!has_visited || chunk < largest_chunk) chunk *= 2;
    end = start + rest.size();
  }
  return {};
}

Result<> for_each_line_backwards(const Home& home, const BackwardVisitor& visit) {
  const auto file = open_file(home.log(), O_RDONLY);
  if (!file && file.error().system_code == ENOENT) return {};
  if (!file) return Failure(file.error());
  return read_lines_backwards(file->get(), visit);
}

}  // namespace policyc::evidence
