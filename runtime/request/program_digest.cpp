#include "runtime/request/program_digest.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <ctime>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "runtime/base/file.h"

namespace policyc {
namespace {

constexpr std::size_t most_remembered = 256;
// A write through a shared mapping need not move the change time.
constexpr Duration longest_memory = seconds(60);
// Two changes within one tick of a file system's clock get the same time.
constexpr std::time_t settling_seconds = 2;

using Version = std::tuple<dev_t, ino_t, off_t, std::time_t, long>;

class Memory {
 public:
  std::optional<Digest> find(const Version& version) {
    const std::scoped_lock lock(mutex_);
    const Duration now = monotonic_time();
    if (now.milliseconds - emptied_.milliseconds > longest_memory.milliseconds) {
      digests_.clear();
      emptied_ = now;
    }
    const auto found = digests_.find(version);
    if (found == digests_.end()) return std::nullopt;
    return found->second;
  }

  void add(const Version& version, const Digest& digest) {
    const std::scoped_lock lock(mutex_);
    if (digests_.size() < most_remembered) digests_[version] = digest;
  }

 private:
  std::mutex mutex_;
  std::map<Version, Digest> digests_;
  Duration emptied_ = monotonic_time();
};

}  // namespace

Result<Digest> digest_of_program_file(const std::string& path) {
  static Memory memory;
  const Fd file = TRY(open_file(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot read {}", path);
  const Version version{status.st_dev, status.st_ino, status.st_size, status.st_ctim.tv_sec,
                        status.st_ctim.tv_nsec};
  if (const auto known = memory.find(version)) return *known;
  const bool has_settled = status.st_ctim.tv_sec + settling_seconds < std::time(nullptr);
  Digest digest = TRY(measure_file(file.get(), {largest_quantity})).digest;
  if (has_settled) memory.add(version, digest);
  return digest;
}

}  // namespace policyc
