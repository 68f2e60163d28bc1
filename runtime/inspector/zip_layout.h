// The structure of a zip file, without its members' content.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc::inspector {

struct ZipEntry {
  std::string_view name;
  std::uint64_t flags = 0;
  std::uint64_t method = 0;
  std::uint64_t checksum = 0;
  std::uint64_t packed_size = 0;
  std::uint64_t size = 0;
  std::uint64_t offset = 0;  // of its local header
  std::uint32_t mode = 0;    // 0 if it has none
};

// Whether a zip tool would find a directory at the end of the bytes.
bool ends_as_zip(std::string_view bytes);

// In the order of the file. Fails unless every byte is accounted for and all headers agree.
Result<std::vector<ZipEntry>> read_zip_layout(std::string_view bytes);

}  // namespace policyc::inspector
