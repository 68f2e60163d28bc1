#include "runtime/gateway/core/trash.h"

#include <pthread.h>

#include <cstdio>
#include <utility>

#include "runtime/format/keys.h"
#include "runtime/gateway/core/trouble.h"
#include "runtime/base/file.h"
#include "runtime/base/path.h"

namespace policyc::gateway {

void Trash::discard(const std::string& path) {
  if (!path_exists(path)) return;
  // A full disk may have no room even for another name.
  const bool is_moved = make_folders(folder_, 0700) &&
                        std::rename(path.c_str(), join_path(folder_, random_hex(8)).c_str()) == 0;
  if (!is_moved) return print_trouble(remove_tree(path));
  const std::scoped_lock lock(mutex_);
  has_content_ = true;
  changed_.notify_one();
}

void Trash::keep_empty() {
  pthread_setname_np(pthread_self(), "trash");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return has_content_ || is_closed_; });
    if (!std::exchange(has_content_, false)) return;
    lock.unlock();
    for (const std::string& name : list_folder(folder_).value_or(std::vector<std::string>{}))
      print_trouble(remove_tree(join_path(folder_, name)));
    lock.lock();
  }
}

void Trash::close() {
  const std::scoped_lock lock(mutex_);
  is_closed_ = true;
  changed_.notify_one();
}

}  // namespace policyc::gateway
