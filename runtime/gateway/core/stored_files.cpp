#include "runtime/gateway/core/stored_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <utility>

#include "runtime/gateway/core/access.h"

namespace policyc::gateway {

std::optional<Fd> open_exported(const std::string& folder, const InspectedFile& file) {
  const auto root = open_file(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  if (!root) return std::nullopt;
  auto opened = open_beneath(root->get(), file.path, O_RDONLY | O_NONBLOCK);
  struct stat status{};
  if (!opened || fstat(opened->get(), &status) != 0 || !S_ISREG(status.st_mode) ||
      std::cmp_not_equal(status.st_size, file.size.bytes))
    return std::nullopt;
  return std::move(*opened);
}

// The proposer holds its own job's lock, so it takes no other. A record that is being rewritten is
// read from its spare.
void StoredFiles::note_outputs_of(const std::string& id) {
  const JobFolder folder = state_.job(id);
  const auto record = read_job_record(folder);
  if (!record || access_refusal(*record, caller_)) return;
  const auto receipt = reporter_.receipt_of(*record).value_or(std::nullopt);
  if (!receipt || !receipt->accepted || reporter_.is_invalidated(*receipt, folder)) return;
  for (const auto& [file, digest] : receipt->outputs) {
    if (digest && !open_output(*digest)) outputs_.insert_or_assign(*digest, Output{id, file});
  }
}

std::optional<StoredFile> StoredFiles::open_output(const Digest& digest) const {
  const auto found = outputs_.find(digest);
  if (found == outputs_.end()) return std::nullopt;
  auto file = open_exported(state_.job(found->second.job).out(), found->second.file);
  if (!file) return std::nullopt;
  return StoredFile{std::move(*file), {digest, found->second.file.size}};
}

Result<StoredFile> StoredFiles::open(const Digest& digest) {
  if (auto upload = uploads_.find(caller_.tenant, digest)) return std::move(*upload);
  if (!unsearched_) unsearched_ = ended_jobs_();
  for (;; unsearched_->pop_back()) {
    if (auto output = open_output(digest)) {
      sources_.insert(outputs_.at(digest).job);
      return std::move(*output);
    }
    if (unsearched_->empty()) break;
    note_outputs_of(unsearched_->back().id);
  }
  return of_kind(
      ErrorKind::invalid_proposal,
      fail("you have no upload and no accepted output with the digest {}", to_string(digest)));
}

}  // namespace policyc::gateway
