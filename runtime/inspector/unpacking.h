// What the readers of zip and tar share: libarchive's handle, and a decompressor.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "runtime/base/result.h"

struct archive;

namespace policyc::inspector {

using ArchiveReader = std::unique_ptr<archive, int (*)(archive*)>;

// It knows no format and no filter yet.
ArchiveReader new_archive_reader();
Failure archive_failure(archive* reader);
// The next piece of the current member, placed in `buffer`. Empty at the member's end.
Result<std::string_view> read_piece(archive* reader, std::string& buffer);

// Gives bytes piece by piece, decompressed if they are gzip, bzip2, xz or zstd.
class Unpacker {
 public:
  static Result<Unpacker> open(std::string_view bytes);
  // Empty at the end. A piece lasts until the next call, and all but the last hold 64KiB.
  Result<std::string_view> next();

 private:
  std::string_view bytes_;
  ArchiveReader reader_{nullptr, nullptr};
  std::string buffer_;
};

}  // namespace policyc::inspector
