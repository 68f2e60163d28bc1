// Many small files as one, since making a file costs a disk far more than writing it. Each entry is
// the content's SHA-256, its size as four bytes with the lowest first, and the content. Nothing
// vouches for an entry, so whoever reads one must hash it.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "runtime/base/digest.h"
#include "runtime/base/file.h"

namespace policyc {

inline constexpr Size largest_packed_file = kibibytes(64);

class PackWriter {
 public:
  // The file is made when it first has something to hold.
  explicit PackWriter(std::string path) : path_(std::move(path)) {}

  Result<> add(const Digest& digest, std::string_view content);
  // Gives the path, unless nothing was added.
  Result<std::optional<std::string>> finish();

 private:
  Result<> flush();

  std::string path_;
  Fd file_;
  std::string unwritten_;
};

class PackReader {
 public:
  static Result<PackReader> open(const std::string& path);

  [[nodiscard]] const Fd& file() const { return file_; }
  // Nothing if no entry claims that digest.
  [[nodiscard]] std::optional<std::string> read(const Digest& digest) const;

 private:
  struct Entry {
    off_t offset;
    std::uint32_t size;
  };

  Fd file_;
  std::map<Digest, Entry> entries_;
};

}  // namespace policyc
