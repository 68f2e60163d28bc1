#include "runtime/sandbox/microvm/agent/job_cgroup.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/sandbox/linux/cgroup.h"

namespace policyc::sandbox {
namespace {

std::string current_text(const Fd& file) {
  std::string text(4096, '\0');
  text.resize(
      static_cast<std::size_t>(std::max(pread(file.get(), text.data(), text.size(), 0), 0L)));
  return text;
}

}  // namespace

Result<JobCgroup> JobCgroup::create() {
  TRY(write_existing(AT_FDCWD, "/cgroup/cgroup.subtree_control", "+memory +pids"));
  TRY(make_folders("/cgroup/job", 0755));
  JobCgroup cgroup;
  cgroup.folder_ = TRY(open_file("/cgroup/job", O_PATH | O_DIRECTORY));
  cgroup.events_ = TRY(open_at(cgroup.folder_.get(), "memory.events", O_RDONLY));
  cgroup.peak_ = TRY(open_at(cgroup.folder_.get(), "memory.peak", O_RDONLY));
  cgroup.parts_ = TRY(open_at(cgroup.folder_.get(), "memory.stat", O_RDONLY));
  return cgroup;
}

Result<> JobCgroup::limit(const Limits& limits) const {
  constexpr std::uint64_t most_pids = 4'194'304;
  TRY(write_existing(folder_.get(), "memory.max", std::to_string(limits.memory.bytes)));
  return write_existing(folder_.get(), "pids.max",
                        std::to_string(std::min(limits.processes, most_pids)));
}

Result<> JobCgroup::join() const { return write_existing(folder_.get(), "cgroup.procs", "0"); }

// Caches do not count as held, since the kernel would drop them to make room. But a job that has
// left no room for its own code is never killed, and reads the same pages again and again. So some
// of those count.
GuestUsage JobCgroup::measure() {
  constexpr std::uint64_t page_size = 4096;
  constexpr std::uint64_t most_counted_pages = 1024;
  GuestUsage memory{.peak = {keyed_number(current_text(peak_), "")},
                    .kills = keyed_number(current_text(events_), "oom_kill")};
  const std::string parts = current_text(parts_);
  for (const char* part : {"anon", "shmem", "sock", "kernel"})
    memory.held.bytes += keyed_number(parts, part);
  memory.held.bytes -= std::min(memory.held.bytes, keyed_number(parts, "slab_reclaimable"));
  const std::uint64_t again = keyed_number(parts, "workingset_refault_file");
  memory.held.bytes +=
      page_size * std::min(again - std::exchange(pages_read_again_, again), most_counted_pages);
  return memory;
}

}  // namespace policyc::sandbox
