#include "runtime/evidence/invalidation.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>

#include <span>
#include "runtime/base/path.h"
#include "runtime/evidence/log.h"
#include "runtime/evidence/log_reader.h"
#include "runtime/evidence/receipts.h"
#include "runtime/layers/claims.h"

namespace policyc::evidence {
namespace {

// It copies, because the home may be on another file system. The original goes only once the copy
// is safe and is known to be the exported file.
Result<> withdraw(const std::string& folder, const OutputRecord& output, const std::string& place) {
  const std::string& path = output.file.path;
  const Fd parent = TRY(open_beneath(TRY(open_file(folder, O_PATH | O_DIRECTORY)).get(),
                                     parent_path(path), O_PATH | O_DIRECTORY));
  const Fd source = TRY(open_beneath(parent.get(), base_name(path), O_RDONLY | O_NONBLOCK));
  const Size limit{output.file.size.bytes + 1};
  if (TRY(measure_file(source.get(), limit)).digest != output.digest)
    return fail("it has changed since it was exported");

  const std::string target = join_path(place, path);
  TRY(make_folders(parent_path(target), 0700));
  const Fd copy = TRY(open_file(target, O_WRONLY | O_CREAT | O_TRUNC, 0600));
  lseek(source.get(), 0, SEEK_SET);
  TRY(measure_file(source.get(), limit, copy.get()));
  if (fsync(copy.get()) != 0 || unlinkat(parent.get(), base_name(path).c_str(), 0) != 0)
    return fail_errno("cannot move it");
  return {};
}

// Has a later job exported to the same folder? Equal bytes there are then that job's.
Result<bool> is_folder_reused(const Home& home, const Receipt& receipt) {
  bool reused = false;
  TRY(for_each_record(home, Event::receipt, canonical_json(*receipt.exported_to),
                      [&](const Record& record) -> Result<> {
                        const Receipt other = TRY(receipt_in(record));
                        if (other.exported_to == receipt.exported_to)
                          reused = other.job_id != receipt.job_id;
                        return {};
                      }));
  return reused;
}

std::span<const ExportRecord> exports_of(const Receipt& receipt) {
  return receipt.session ? receipt.session->exports : std::span<const ExportRecord>();
}

// The receipt says which files to remove, so it must be this host's own.
Result<Receipt> receipt_to_invalidate(const Home& home, std::string_view job) {
  const auto logged = find_receipt(home, job);
  if (logged) return verify_receipt(*logged, TRY(home.read_public_key()));
  auto kept = is_lower_hex(job, 32) ? TRY(receipts_of_makers(home, job)) : std::vector<Receipt>();
  if (kept.empty()) return Failure(logged.error());
  return std::move(kept.back());
}

// One pass is enough: a file is exported before any job that uses it starts or fetches it.
Result<std::vector<Dependent>> find_dependents(const Home& home, const Receipt& source) {
  const std::string& job_id = source.job_id.value();
  std::vector<Dependent> dependents;
  std::set<std::string> tainted_jobs{job_id};
  std::map<Digest, std::pair<std::string, std::string>> tainted_files;  // to their name and job
  const auto taint_layers = [&](const Receipt& maker) {
    for (const MadeLayer& layer : maker.made_layers)
      tainted_files.try_emplace(layer.digest, "the layer " + layer.output, maker.job_id.value());
  };
  // The receipt of a layer's maker may have been pruned from the log.
  taint_layers(source);
  const auto note_use = [&](const Receipt& job, const Digest& digest) {
    const auto used = tainted_files.find(digest);
    const std::string id = job.job_id.value_or("");
    if (used != tainted_files.end() && tainted_jobs.insert(id).second)
      dependents.push_back({id, job.policy, used->second.first, used->second.second});
  };
  TRY(for_each_line(home, [&](std::string_view line) -> Result<> {
    if (tainted_files.empty() && !line.contains(job_id)) return {};
    const Record record = TRY(parse_record(line));
    if (record.event == Event::receipt) {
      const Receipt receipt = TRY(receipt_in(record));
      for (const FetchedFile& file : receipt.fetched) note_use(receipt, file.digest);
      if (!tainted_jobs.contains(receipt.job_id.value_or(""))) return {};
      taint_layers(receipt);
      std::vector<OutputRecord> outputs = receipt.outputs;
      for (const ExportRecord& earlier : exports_of(receipt))
        std::ranges::copy(earlier.outputs, std::back_inserter(outputs));
      for (const auto& [file, digest] : outputs) {
        if (digest) tainted_files.try_emplace(*digest, file.path, *receipt.job_id);
      }
    } else if (record.event == Event::started) {
      const auto [admitted, files] = TRY(start_in(record));
      for (const Digest& digest : files) note_use(admitted, digest);
      for (const auto& [name, layer] : admitted.layers) note_use(admitted, layer.digest);
    }
    return {};
  }));
  return dependents;
}

}  // namespace

Result<Invalidation> invalidate_job(const Home& home, std::string_view job) {
  const Receipt receipt = TRY(receipt_to_invalidate(home, job));
  if (receipt.termination.reason == EndReason::refused || !receipt.job_id)
    return fail("job {} never started", job);
  Invalidation result{*receipt.job_id, home.invalidated(*receipt.job_id)};
  // First, so that a log which cannot be written keeps no layer in use.
  for (const LayerClaim& claim : TRY(withdraw_layers(home, receipt)))
    result.layers.push_back({claim.output, claim.digest});
  TRY(record_event(home, Event::invalidated, Json::Object{{"job_id", result.job_id}}));
  TRY(make_folders(result.place, 0700));

  const bool reused = receipt.exported_to && TRY(is_folder_reused(home, receipt));
  for (const OutputRecord& output : receipt.outputs) {
    if (!output.digest || !receipt.exported_to) continue;
    const auto moved = reused ? fail("a later job has exported to that folder")
                              : withdraw(*receipt.exported_to, output, result.place);
    if (moved) {
      result.withdrawn.push_back(output.file.path);
    } else if (moved.error().system_code != ENOENT ||
               !path_exists(join_path(result.place, output.file.path))) {
      result.left.push_back(join_path(*receipt.exported_to, output.file.path) + ": " +
                            moved.error().message);
    }
  }
  for (const ExportRecord& earlier : exports_of(receipt)) {
    for (const auto& [file, digest] : earlier.outputs) {
      if (digest)
        result.left.push_back(fmt::format("{}: the session's holder took it in export {}",
                                          file.path, earlier.number));
    }
  }
  result.dependents = TRY(find_dependents(home, receipt));
  return result;
}

bool has_invalidated_folder(const Home& home, const std::string& job_id) {
  return path_exists(home.invalidated(job_id));
}

void note_invalidations(const Record& record, InvalidationNumbers& numbers) {
  const auto note = [&](const std::string& job, std::uint64_t number) {
    numbers[job] = std::max(numbers[job], number);
  };
  if (record.event == Event::invalidated) {
    const Json* job = record.data.find("job_id");
    if (job != nullptr && job->if_string() != nullptr) note(*job->if_string(), record.sequence);
  } else if (record.event == Event::pruned) {
    const Json* carried = record.data.find("invalidated");
    if (carried == nullptr || carried->if_object() == nullptr) return;
    for (const auto& [job, number] : *carried->if_object()) {
      if (number.is_number()) note(job, static_cast<std::uint64_t>(number.number()));
    }
  }
}

bool InvalidatedJobs::contains(const Receipt& receipt) {
  if (!receipt.job_id) return false;
  const std::uint64_t sequence = receipt.log_head.value_or(LogHead{}).sequence;
  read_records_after(sequence);
  const auto found = jobs_.find(*receipt.job_id);
  return (found != jobs_.end() && found->second > sequence) ||
         has_invalidated_folder(home_, *receipt.job_id);
}

void InvalidatedJobs::read_records_after(std::uint64_t sequence) {
  struct stat status{};
  if (stat(home_.log().c_str(), &status) != 0) return;
  if (status.st_ino != inode_ || status.st_size < length_) {
    oldest_.reset();
    jobs_.clear();
  }
  const bool reaches_back = oldest_ && *oldest_ <= sequence;
  if (reaches_back && status.st_size == length_) return;
  // It goes back twice as far as it must, or ever older jobs would take quadratic time.
  const std::uint64_t distance = oldest_ && newest_ > sequence ? newest_ - sequence : 0;
  const std::uint64_t oldest = sequence - std::min(sequence, distance);
  const std::uint64_t known = reaches_back ? newest_ : oldest;
  std::optional<std::uint64_t> newest;
  const auto read = for_each_line_backwards(home_, [&](std::string_view line, Size) {
    const auto number = sequence_in(line);
    if (!newest) newest = number;
    if (number && *number <= known) return Reading::stop;
    if (may_be(line, Event::invalidated) || may_be(line, Event::pruned))
      note_invalidations(parse_record(line).value_or(Record{}), jobs_);
    return Reading::go_on;
  });
  if (!read) return;
  if (!reaches_back) oldest_ = oldest;
  newest_ = newest.value_or(0);
  inode_ = status.st_ino;
  length_ = status.st_size;
}

bool is_invalidated(const Home& home, const Receipt& receipt) {
  return InvalidatedJobs(home).contains(receipt);
}

}  // namespace policyc::evidence
