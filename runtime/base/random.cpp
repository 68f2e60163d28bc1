#include "runtime/base/random.h"

#include <sodium/randombytes.h>
#include <sodium/utils.h>

#include <vector>

namespace policyc {

std::string random_hex(std::size_t byte_count) {
  std::vector<unsigned char> bytes(byte_count);
  randombytes_buf(bytes.data(), bytes.size());
  std::string text(2 * byte_count + 1, '\0');
  return sodium_bin2hex(text.data(), text.size(), bytes.data(), bytes.size());
}

}  // namespace policyc
