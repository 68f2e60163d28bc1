// The quick check. A stamp is an entry's inode, size and change time, taken when it was last
// hashed. The kernel moves the change time on every write, and a folder's when its names change.
#pragma once

#include <sys/stat.h>

#include <string>
#include <vector>

#include "runtime/base/digest.h"

namespace policyc {

struct Stamp {
  std::string path;  // absolute within the image
  std::string stamp;
};

std::string stamp_of(const struct stat& status);
// The file `stamps`, for the tree whose list has the digest `contents`.
std::string stamps_text(const Digest& contents, std::vector<Stamp> stamps);
enum class StampCheck : std::uint8_t {
  sample,  // a bounded part
  recent,  // the same, but all if the last full walk is old
  all,
};

// False asks for a rehash.
bool stamps_hold(int folder, int root, const Digest& contents, StampCheck check);

}  // namespace policyc
