#include "runtime/supervisor/folder_gauge.h"

#include <sys/vfs.h>

#include <algorithm>

namespace policyc::supervisor {

bool FolderGauge::sample() {
  struct statfs state{};
  if (fstatfs(folder_->folder.get(), &state) != 0) return false;
  const auto page = static_cast<std::uint64_t>(state.f_bsize);
  const Size size{(state.f_blocks - state.f_bfree) * page};
  const std::uint64_t files = state.f_files - state.f_ffree - 1;  // without its own root
  whole_pages_ = {(folder_->allowance.size.bytes + page - 1) / page * page};
  peak_size_ = std::max(peak_size_, size);
  peak_files_ = std::max(peak_files_, files);
  return std::exchange(last_use_, size.bytes + files) < size.bytes + files;
}

void FolderGauge::add_events(std::vector<LimitEvent>& events) const {
  const Mount& mount = *folder_->mount;
  const std::string limit = mount.kind == MountKind::output ? "output" : "scratch";
  if (peak_size_ > whole_pages_)
    events.push_back({limit, mount.size.bytes, peak_size_.bytes, "bytes", mount.path});
  if (peak_files_ > folder_->allowance.files)
    events.push_back({limit, folder_->allowance.files, peak_files_, "files", mount.path});
}

}  // namespace policyc::supervisor
