#include "runtime/sandbox/linux/sampling.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

// Listing TCP sockets walks a table of the whole host, and so few of them hold little.
constexpr std::uint64_t few_connections = 8;
constexpr std::int64_t pauses_for_each_reading = 10;

using Row = std::vector<std::string_view>;

// Adds up what `amount` finds in each row of one of the tables in /proc/net.
std::uint64_t sum_of(pid_t process, std::string_view table, std::uint64_t (*amount)(const Row&)) {
  const std::string text =
      read_file(fmt::format("/proc/{}/net/{}", process, table), mebibytes(256)).value_or("");
  std::uint64_t sum = 0;
  for (const std::string_view line : split(text, '\n')) {
    Row row = split(line, ' ');
    std::erase(row, "");
    row.resize(10);
    sum += amount(row);
  }
  return sum;
}

// "TCP: inuse 4 orphan 0 …"
std::uint64_t connections(const Row& row) {
  return row[0].starts_with("TCP") ? parse_unsigned(row[2]).value_or(0) : 0;
}

// The fifth column is "SENT:RECEIVED" in hex.
std::uint64_t queued(const Row& row) {
  std::uint64_t sum = 0;
  for (const std::string_view digits : split(row[4], ':')) {
    std::uint64_t bytes = 0;
    std::from_chars(digits.begin(), digits.end(), bytes, 16);
    sum += bytes;
  }
  return sum;
}

// A connection gets its inode, in the tenth column, when it is accepted.
std::uint64_t queued_unaccepted(const Row& row) { return row[9] == "0" ? queued(row) : 0; }

std::uint64_t unread_replies(const Row& row) { return parse_unsigned(row[4]).value_or(0); }

}  // namespace

Size SocketGauge::sample() {
  const Instant started = monotonic_time();
  if (started < next_reading_) return last_;
  const auto both = [this](const std::string& table, auto amount) {
    return sum_of(process_, table, amount) + sum_of(process_, table + "6", amount);
  };
  last_ = {sum_of(process_, "netlink", unread_replies)};
  if (both("sockstat", connections) > few_connections)
    last_.bytes += both("tcp", has_cgroup_ ? queued_unaccepted : queued);
  if (!has_cgroup_) last_.bytes += both("udp", queued);
  const Instant ended = monotonic_time();
  next_reading_ = ended + std::min((ended - started) * pauses_for_each_reading, Duration(200));
  return last_;
}

ProcessSample sample_processes(int proc_folder) {
  std::uint64_t ticks = 0;
  std::uint64_t pages = 0;
  ProcessSample sample;
  for (const auto& name : list_folder(proc_folder).value_or(std::vector<std::string>{})) {
    if (!parse_unsigned(name)) continue;
    const auto file = open_at(proc_folder, name + "/stat", O_RDONLY);
    const std::string line = file ? read_all(file->get(), kibibytes(4)).value_or("") : "";
    // The process chooses its name, which is field 2, so count from the last bracket.
    const auto fields = split(std::string_view(line).substr(line.rfind(')') + 1), ' ');
    const auto field = [&](std::size_t number) {
      return number - 2 < fields.size() ? parse_unsigned(fields[number - 2]).value_or(0) : 0;
    };
    ticks += field(14) + field(15) + field(16) + field(17);  // its own, and its reaped children's
    if (name == "1") continue;
    sample.threads += field(20);
    pages += field(24);
  }
  sample.cpu_time = Duration(seconds(ticks)) / sysconf(_SC_CLK_TCK);
  sample.resident = {pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE))};
  return sample;
}

}  // namespace policyc::sandbox
