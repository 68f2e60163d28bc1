#include "runtime/gateway/store/state_folder.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "runtime/base/file.h"
#include "runtime/base/path.h"
#include "runtime/gateway/store/job_record.h"

namespace policyc::gateway {

JobFolder StateFolder::job(std::string_view id) const { return {join_path(jobs(), id)}; }

// An id may be used again once it has been pruned, so the name has the request's digest too.
JobFolder StateFolder::folder_of(const JobRecord& record) const {
  if (!record.copied_from) return job(record.id);
  return {join_path(copies(), record.id + "-" + record.request_digest.hex())};
}

std::string StateFolder::bundle(const Digest& digest) const {
  return join_path(bundles(), digest.hex() + ".bundle");
}

Result<> overwrite_file(const std::string& path, std::string text) {
  constexpr off_t smallest_block = 1024;
  constexpr off_t most_padding = 1 << 16;
  const Fd file = TRY(open_file(path, O_WRONLY | O_CREAT | O_NOFOLLOW, 0600));
  struct stat status{};
  if (fstat(file.get(), &status) != 0) return fail_errno("cannot write {}", path);
  const auto length = static_cast<off_t>(text.size());
  // Running out of room half way would spoil the old content too.
  if (length > std::max(status.st_size, smallest_block) &&
      fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, length) != 0 &&
      (errno == ENOSPC || errno == EDQUOT))
    return fail_errno("cannot write {}", path);
  text.resize(static_cast<std::size_t>(std::clamp(status.st_size, length, length + most_padding)),
              ' ');
  TRY(within(path, write_all(file.get(), text)));
  if (status.st_size > length && ftruncate(file.get(), length) != 0)
    return fail_errno("cannot write {}", path);
  return {};
}

}  // namespace policyc::gateway
