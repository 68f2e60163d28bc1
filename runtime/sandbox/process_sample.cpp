#include "runtime/sandbox/process_sample.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {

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
  sample.cpu_time = {static_cast<std::int64_t>(ticks) * 1000 / sysconf(_SC_CLK_TCK)};
  sample.resident = {pages * static_cast<std::uint64_t>(sysconf(_SC_PAGESIZE))};
  return sample;
}

}  // namespace policyc::sandbox
