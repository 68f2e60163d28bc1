#include "runtime/sandbox/gvisor/launch_task.h"

#include <fcntl.h>

#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::sandbox {
namespace {

constexpr Size part_limit = mebibytes(64);

Result<> write_part(int folder, const char* name, std::string_view bytes) {
  return write_all(TRY(open_beneath(folder, name, O_WRONLY | O_CREAT | O_EXCL, 0644)).get(), bytes);
}

Result<> write_words(int folder, const char* name, const std::vector<std::string>& words) {
  std::string bytes;
  for (const std::string& word : words) bytes.append(word, 0, word.find('\0')).push_back('\0');
  return write_part(folder, name, bytes);
}

Result<std::vector<std::string>> read_words(const char* path) {
  const std::string bytes = TRY(read_file(path, part_limit));
  std::vector<std::string> words;
  for (std::size_t start = 0; start < bytes.size(); start += words.back().size() + 1)
    words.emplace_back(&bytes[start]);
  return words;
}

}  // namespace

Result<> write_launch_task(int folder, const LaunchTask& task) {
  TRY(write_words(folder, "settings",
                  {task.program, task.workdir, std::to_string(task.processes),
                   std::to_string(task.open_files)}));
  TRY(write_words(folder, "command", task.command));
  TRY(write_words(folder, "environment", task.environment));
  TRY(write_words(folder, "mounts", task.own_mounts));
  return write_part(folder, "filter", encode_bpf(task.filter));
}

Result<LaunchTask> read_launch_task() {
  const auto settings = TRY(read_words("/settings"));
  if (settings.size() != 4) return fail("the launcher is from another build than policyrun");
  LaunchTask task{settings[0], settings[1], parse_unsigned(settings[2]).value_or(0),
                  parse_unsigned(settings[3]).value_or(0)};
  task.command = TRY(read_words("/command"));
  task.environment = TRY(read_words("/environment"));
  task.own_mounts = TRY(read_words("/mounts"));
  task.filter = TRY(decode_bpf(TRY(read_file("/filter", part_limit))));
  return task;
}

}  // namespace policyc::sandbox
