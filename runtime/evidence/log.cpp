#include "runtime/evidence/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>

#include "runtime/base/file_lock.h"
#include "runtime/base/text.h"
#include "runtime/evidence/log_reader.h"

namespace policyc::evidence {
namespace {

constexpr Size ample_room = mebibytes(1);  // a receipt that lists some thousand outputs

// Of fixed width, so that rewriting it never needs more disk.
std::string head_text(const LogHead& head, Size length) {
  return fmt::format("{:020} {:020} {}\n", head.sequence, length.bytes, to_string(head.digest));
}

std::optional<SavedHead> parse_head(std::string_view text) {
  const auto fields = split(trim(text), ' ');
  if (fields.size() != 3) return {};
  const auto sequence = parse_unsigned(fields[0]);
  const auto length = parse_unsigned(fields[1]);
  const auto digest = parse_digest(fields[2]);
  if (!sequence || !length || !digest) return {};
  return SavedHead{{*sequence, *digest}, {*length}};
}

std::string remedy_for_damage(const Home& home) {
  return fmt::format("see `policyrun audit`, then move {} aside to begin a new log",
                     home.evidence());
}

Failure lost_records(const Home& home) {
  return with_advice(fail("the evidence log {} has lost records", home.log()),
                     remedy_for_damage(home));
}

// The last complete record. The log must lead to it from the `saved` head.
Result<SavedHead> find_log_end(const Home& home, int log, const LogHead& saved) {
  std::optional<SavedHead> end;
  bool has_saved_head = saved.sequence == 0;
  TRY(read_lines_backwards(log, [&](std::string_view line, Size length) -> Result<Reading> {
    const Digest digest = digest_of(line);
    if (!end) {
      const auto record = parse_record(line);
      if (!record) {
        return with_advice(
            fail("the evidence log {} is damaged: its last line is not a record ({})", home.log(),
                 record.error().message),
            remedy_for_damage(home));
      }
      end = {{record->sequence, digest}, length};
    }
    has_saved_head = has_saved_head || digest == saved.digest;
    const bool is_past = sequence_in(line).value_or(saved.sequence) < saved.sequence;
    return has_saved_head || is_past ? Reading::stop : Reading::go_on;
  }));
  if (!has_saved_head) return lost_records(home);
  return end.value_or(SavedHead{});
}

}  // namespace

std::optional<SavedHead> read_saved_head(const Home& home) {
  const auto file = open_file(home.log_head(), O_RDONLY);
  if (!file || !lock_file(file->get())) return {};
  return parse_head(read_all(file->get(), kibibytes(1)).value_or(""));
}

Result<> check_log_available(const Home& home) {
  struct stat status{};
  if (lstat(home.log().c_str(), &status) == 0 && S_ISREG(status.st_mode) && status.st_size > 0)
    return {};
  return fail("the evidence log is gone");
}

Result<> peek_at_log_end(const Home& home) {
  const bool had_records = check_log_available(home).has_value();
  const auto saved = parse_head(read_file(home.log_head(), kibibytes(1)).value_or(""));
  if (!saved) return had_records ? lost_records(home) : Result<>();
  const auto log = open_file(home.log(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!log && log.error().system_code != ENOENT) return Failure(log.error());
  if (!log) return saved->head.sequence > 0 ? lost_records(home) : Result<>();
  TRY(find_log_end(home, log->get(), saved->head));
  return {};
}

Result<LockedLog> LockedLog::open(const Home& home) {
  TRY(make_folders(home.evidence(), 0700));
  LockedLog log;
  log.head_file_ = TRY(open_file(home.log_head(), O_RDWR | O_CREAT, 0600));
  TRY(lock_file(log.head_file_.get()));
  const auto saved = parse_head(read_all(log.head_file_.get(), kibibytes(1)).value_or(""));
  if (saved) {
    log.head_ = saved->head;
    log.length_ = saved->length;
  } else {
    // A head is on disk before the first record, so that deleting it cannot hide a cut.
    if (check_log_available(home)) return lost_records(home);
    if (!log.save_head() || fsync(log.head_file_.get()) != 0) {
      return fail_errno("cannot write {}", home.log_head());
    }
  }

  const bool is_new = log.head_.sequence == 0;
  auto file = open_file(home.log(), O_RDWR | O_APPEND | O_NOFOLLOW | (is_new ? O_CREAT : 0), 0600);
  if (!file && file.error().system_code == ENOENT) return lost_records(home);
  log.log_ = TRY(std::move(file));
  TRY(log.recover(home));
  if (is_new) {
    TRY(sync_path(home.evidence()));
    TRY(sync_path(home.path()));
  }
  return log;
}

Result<> LockedLog::recover(const Home& home) {
  struct stat status{};
  if (fstat(log_.get(), &status) != 0 || !S_ISREG(status.st_mode)) {
    return fail("{} is not a regular file", home.log());
  }
  const Size actual{static_cast<std::uint64_t>(status.st_size)};
  if (actual == length_) return {};

  const SavedHead end = TRY(find_log_end(home, log_.get(), head_));
  head_ = end.head;
  length_ = end.length;
  if (!drop_torn_line() || fdatasync(log_.get()) != 0)
    return fail_errno("cannot repair {}", home.log());
  save_head();
  return {};
}

// Truncating gives up the reserved room, even where it changes no length, so that is taken again.
bool LockedLog::drop_torn_line() {
  struct stat status{};
  if (fstat(log_.get(), &status) != 0) return false;
  const auto length = static_cast<off_t>(length_.bytes);
  if (status.st_size == length) return true;
  if (ftruncate(log_.get(), length) != 0) return false;
  const off_t reserved = (status.st_blocks * S_BLKSIZE) - length;
  if (reserved > 0) allocate({std::min(static_cast<std::uint64_t>(reserved), ample_room.bytes)});
  return true;
}

Result<> LockedLog::append(Event event, Json data, const PrivateKey& host_key) {
  Record record{head_.sequence + 1, std::nullopt, current_time(), event, std::move(data)};
  if (head_.sequence > 0) record.previous = head_.digest;
  std::string line = sign_record(std::move(record), host_key);
  if (line.size() > record_size_limit.bytes)
    return fail("the record is too long for the evidence log");
  const Digest digest = digest_of(line);
  line += '\n';

  Result<> written = write_all(log_.get(), line);
  if (written && fdatasync(log_.get()) != 0) written = fail_errno("cannot sync");
  if (!written) {
    drop_torn_line();
    return within("the evidence log", std::move(written));
  }
  head_ = {head_.sequence + 1, digest};
  length_.bytes += line.size();
  save_head();
  return {};
}

// False if the disk is full. Not every file system can allocate ahead.
bool LockedLog::allocate(Size room) {
  const auto start = static_cast<off_t>(length_.bytes);
  const auto length = static_cast<off_t>(room.bytes);
  return TEMP_FAILURE_RETRY(fallocate(log_.get(), FALLOC_FL_KEEP_SIZE, start, length)) == 0 ||
         (errno != ENOSPC && errno != EDQUOT);
}

Result<> LockedLog::reserve(Size least) {
  struct statvfs disk{};
  fstatvfs(log_.get(), &disk);
  const Size spare = std::min(ample_room, Size{disk.f_bavail * disk.f_frsize / 4});
  if (allocate(std::max(least, spare))) return {};
  return fail_errno("the evidence log has no room for the job's receipt");
}

Result<> LockedLog::drop_before(const Home& home, Size offset) {
  const std::string draft = home.log_draft();
  Fd shorter = TRY(open_file(draft, O_RDWR | O_APPEND | O_CREAT | O_TRUNC, 0600));
  const Size kept{length_.bytes - offset.bytes};
  if (lseek(log_.get(), static_cast<off_t>(offset.bytes), SEEK_SET) < 0)
    return fail_errno("cannot read the log");
  const auto copied = measure_file(log_.get(), kept, shorter.get());
  if (!copied || copied->size != kept || fsync(shorter.get()) != 0 ||
      rename(draft.c_str(), home.log().c_str()) != 0) {
    const Failure failure = fail_errno("cannot write a shorter log");
    unlink(draft.c_str());
    return failure;
  }
  log_ = std::move(shorter);
  length_ = kept;
  save_head();
  return sync_path(home.evidence());
}

// If this fails after an append, the next writer recovers as after a crash.
bool LockedLog::save_head() {
  const std::string text = head_text(head_, length_);
  return pwrite(head_file_.get(), text.data(), text.size(), 0) == std::ssize(text);
}

Result<> record_event(const Home& home, Event event, Json data) {
  return TRY(LockedLog::open(home)).append(event, std::move(data), TRY(home.read_private_key()));
}

}  // namespace policyc::evidence
