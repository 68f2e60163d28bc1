#include "runtime/gateway/cluster/results.h"

#include <fcntl.h>

#include "runtime/base/path.h"
#include "runtime/base/random.h"
#include "runtime/gateway/cluster/blobs.h"
#include "runtime/gateway/cluster/parcel.h"
#include "runtime/gateway/store/warnings.h"

namespace policyc::gateway::cluster {
namespace {

constexpr Duration idle_copy_life = seconds(60);

bool is_part_of_result(const std::string& name) {
  const JobFolder folder;
  const std::string path = "/" + name;
  return path == folder.receipt() || path == folder.out() || path == folder.standard_output() ||
         path == folder.standard_error() || name.starts_with("export-");
}

}  // namespace

Result<> put_result(Database& database, const std::string& member, const JobFolder& folder,
                    const JobRecord& record, const std::optional<Receipt>& receipt) {
  BlobWriter blob(database, {record.tenant, "result"});
  const Fd top = TRY(open_file(folder.path, O_RDONLY | O_DIRECTORY));
  TRY(write_parcel(top.get(), is_part_of_result,
                   [&](std::string_view piece) { return blob.add(piece); }));
  JobResult result{.size = std::max(record.kept, blob.size()), .parcel = blob.unsent_whole()};
  if (!result.parcel) TRY(blob.finish(record.id));
  if (receipt) {
    result.accepted = receipt->accepted;
    result.denials = receipt->denials.size();
    for (const auto& [file, digest] : receipt->outputs) {
      if (digest && receipt->accepted) result.outputs.push_back(digest->hex());
    }
  }
  TRY(put_job(database, member, record, result));
  return {};
}

Result<> JobCopies::clear() {
  TRY(remove_tree(state_.copies()));
  return make_folders(state_.copies(), 0700);
}

Result<> JobCopies::unpack(const JobRecord& record, const std::string& draft) {
  TRY(make_folders(draft, 0700));
  const Fd folder = TRY(open_file(draft, O_PATH | O_DIRECTORY));
  const Row row = TRY(database_.run_for_row("select parcel from jobs where id = $1", {record.id}));
  std::string_view short_parcel = row.text(0);
  if (!short_parcel.empty())
    return unpack_parcel(
        [&]() -> Result<std::string_view> { return std::exchange(short_parcel, {}); },
        folder.get());
  const auto source = TRY(read_blob(database_, {record.tenant, "result"}, record.id));
  if (!source) return fail("the database no longer has the job's files");
  return unpack_parcel(*source, folder.get());
}

Result<> JobCopies::fetch(const SharedJob& job) {
  if (job.is_lost) return {};
  const JobFolder folder = state_.folder_of(job.record);
  std::unique_lock lock(mutex_);
  if (!last_used_.contains(folder.path)) {
    lock.unlock();
    const std::string draft = join_path(state_.copies(), "draft-" + random_hex(8));
    const Result<> unpacked = unpack(job.record, draft);
    lock.lock();
    // Another thread may have come first.
    const bool is_placed = unpacked && std::rename(draft.c_str(), folder.path.c_str()) == 0;
    if (!is_placed) last_used_[draft] = {};
    TRY(unpacked);
    if (!is_placed && !last_used_.contains(folder.path))
      return fail("cannot keep a copy of the job's files");
  }
  last_used_[folder.path] = monotonic_time();
  if (job.is_invalidated) TRY(open_file(folder.invalidation(), O_WRONLY | O_CREAT, 0600));
  return {};
}

void JobCopies::drop_idle() {
  std::vector<std::string> dropped;
  {
    const std::scoped_lock lock(mutex_);
    std::erase_if(last_used_, [&](const auto& copy) {
      if (monotonic_time() < copy.second + idle_copy_life) return false;
      const std::string& aside =
          dropped.emplace_back(join_path(state_.copies(), "dropped-" + random_hex(8)));
      return std::rename(copy.first.c_str(), aside.c_str()) == 0 || errno == ENOENT;
    });
  }
  for (const std::string& path : dropped) warn_if_failed(remove_tree(path));
}

}  // namespace policyc::gateway::cluster
