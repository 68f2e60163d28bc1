#include "runtime/supervisor/folder_gauge.h"

#include <sys/vfs.h>

#include <algorithm>

namespace policyc {

bool FolderGauge::sample() {
  struct statfs state{};
  if (fstatfs(folder_->folder.get(), &state) != 0) return false;
  const Size size{(state.f_blocks - state.f_bfree) * static_cast<std::uint64_t>(state.f_bsize)};
  const std::uint64_t files = state.f_files - state.f_ffree - 1;  // without its own root
  capacity_ = {state.f_blocks * static_cast<std::uint64_t>(state.f_bsize)};
  file_capacity_ = state.f_files - 1;
  peak_size_ = std::max(peak_size_, size);
  peak_files_ = std::max(peak_files_, files);
  return std::exchange(last_use_, size.bytes + files) < size.bytes + files;
}

void FolderGauge::add_events(std::vector<LimitEvent>& events) const {
  const Mount& mount = *folder_->mount;
  const std::string limit = mount.kind == MountKind::output ? "output" : "scratch";
  if (peak_size_ >= capacity_)
    events.push_back({limit, mount.size.bytes, peak_size_.bytes, "bytes", mount.path});
  if (peak_files_ >= file_capacity_)
    events.push_back({limit, file_capacity_, peak_files_, "files", mount.path});
}

}  // namespace policyc
