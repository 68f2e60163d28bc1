// What a lockfile pins, which is the digests that it holds.
//
// Every tool's lockfile writes a digest as `sha512-BASE64` or as `sha256:HEX`, or nearly so. A file
// that has such a digest is the very file that was locked, whatever name stands beside it.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace policyc {

struct Checksum {
  std::string algorithm;  // "sha1", "sha256", "sha384" or "sha512"
  std::string bytes;
  auto operator<=>(const Checksum&) const = default;
};

// All that are in `text`, the strongest first. It takes linear time.
std::vector<Checksum> checksums_in(std::string_view text);

// Of a file as it was saved. What follows a `#` at the start of a word is a comment.
std::set<Checksum> locked_checksums(std::string saved);

}  // namespace policyc
