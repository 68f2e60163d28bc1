#include "runtime/gateway/core/stored_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <utility>

#include "runtime/gateway/cluster/blobs.h"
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

void StoredFiles::note_outputs_of(const JobRecord& record) {
  if (access_refusal(record, caller_)) return;
  const auto receipt = reporter_.receipt_of(record).value_or(std::nullopt);
  if (!receipt || !receipt->accepted || reporter_.is_invalidated(*receipt, record)) return;
  for (const auto& [file, digest] : receipt->outputs) {
    if (digest && !open_output(*digest))
      outputs_.insert_or_assign(*digest, Output{record.id, state_.folder_of(record).out(), file});
  }
}

std::optional<StoredFile> StoredFiles::open_output(const Digest& digest) const {
  const auto found = outputs_.find(digest);
  if (found == outputs_.end()) return std::nullopt;
  auto file = open_exported(found->second.folder, found->second.file);
  if (!file) return std::nullopt;
  return StoredFile{std::move(*file), {digest, found->second.file.size}};
}

std::optional<StoredFile> StoredFiles::take_output(const Digest& digest) {
  auto output = open_output(digest);
  if (output) sources_.insert(outputs_.at(digest).job);
  return output;
}

// The proposer holds its own job's lock, so it takes no other. A record that is being rewritten is
// read from its spare.
std::optional<StoredFile> StoredFiles::find_here(const Digest& digest) {
  if (auto upload = uploads_.find(caller_.tenant, digest)) return upload;
  if (!unsearched_) unsearched_ = ended_jobs_();
  for (;; unsearched_->pop_back()) {
    if (auto output = take_output(digest); output || unsearched_->empty()) return output;
    if (const auto record = read_job_record(state_.job(unsearched_->back().id)))
      note_outputs_of(*record);
  }
}

Result<std::optional<StoredFile>> StoredFiles::find_in_cluster(const Digest& digest) {
  if (auto upload =
          TRY(cluster::fetch_upload(cluster_->database, caller_.tenant, digest, state_.copies())))
    return upload;
  for (const cluster::SharedJob& job :
       TRY(cluster::jobs_with_output(cluster_->database, caller_.tenant, digest))) {
    if (job.is_invalidated || access_refusal(job.record, caller_)) continue;
    if (const auto own = read_job_record(state_.job(job.record.id))) note_outputs_of(*own);
    if (!open_output(digest)) {
      TRY(cluster_->copies.fetch(job));
      note_outputs_of(job.record);
    }
    if (auto output = take_output(digest)) return output;
  }
  return std::nullopt;
}

Result<StoredFile> StoredFiles::open(const Digest& digest) {
  auto found = cluster_ != nullptr ? find_in_cluster(digest) : find_here(digest);
  if (!found) return Failure(cluster_->for_callers(found.error()));
  if (std::optional<StoredFile>& file = *found) return std::move(*file);
  return of_kind(
      ErrorKind::invalid_proposal,
      fail("you have no upload and no accepted output with the digest {}", to_string(digest)));
}

}  // namespace policyc::gateway
