// libarchive, with only tar, gzip and zstd enabled.
#pragma once

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "runtime/base/result.h"
#include "runtime/base/units.h"

struct archive;

namespace policyc::unpacker {

// One count of bytes against --max-size.
class Allowance {
 public:
  explicit Allowance(Size limit) : limit_(limit) {}
  Result<> spend(std::uint64_t bytes);

 private:
  Size limit_;
  std::uint64_t spent_ = 0;
};

enum class MemberKind : std::uint8_t { file, folder, link, hard_link, special };

struct TarMember {
  std::string path;
  MemberKind kind = MemberKind::special;
  std::string target;
  bool is_executable = false;
  time_t modified = 0;
};

enum class Packing : std::uint8_t { stream, plain_tar, any_tar };

class ArchiveReader {
 public:
  // A `stream` has one member: whatever the file decompresses to.
  static Result<ArchiveReader> open(int file, Packing packing, Size limit);

  Result<std::optional<TarMember>> next();
  Result<> copy_to(int file, Allowance& allowance);
  // Where the latest member's content ends; for a sparse one, where it begins.
  [[nodiscard]] Size extent() const { return extent_; }

 private:
  ArchiveReader();
  [[nodiscard]] Failure failure() const;

  std::unique_ptr<archive, int (*)(archive*)> reader_;
  Size limit_;
  Size extent_;
  std::size_t members_ = 0;
  std::size_t size_ = 0;  // of the current member
};

}  // namespace policyc::unpacker
