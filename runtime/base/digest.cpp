#include "runtime/base/digest.h"

#include <sodium/utils.h>

#include <algorithm>
#include <memory>

#include "runtime/base/file.h"
#include "runtime/base/hasher.h"
#include "runtime/base/progress.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

constexpr std::string_view prefix = "sha256:";

}  // namespace

std::string Digest::hex() const {
  std::array<char, 65> text{};
  return sodium_bin2hex(text.data(), text.size(), bytes.data(), bytes.size());
}

std::string to_string(const Digest& digest) { return std::string(prefix) + digest.hex(); }

Result<Digest> parse_digest(std::string_view text) {
  Digest digest;
  if (text.starts_with(prefix) && is_lower_hex(text.substr(prefix.size()), 64) &&
      sodium_hex2bin(digest.bytes.data(), digest.bytes.size(), &text[prefix.size()], 64, nullptr,
                     nullptr, nullptr) == 0) {
    return digest;
  }
  return fail("`{}` is not `sha256:` and 64 lower-case hex digits", shortened(text, 80));
}

Digest digest_of(std::string_view bytes) {
  Hasher hasher;
  hasher.add(bytes);
  return hasher.finish();
}

Result<Measured> measure_file(int source, Size limit, int copy) {
  // Small enough to stay in the processor's cache between the read, the hash and the write.
  using Buffer = std::array<char, std::size_t{64} << 10>;
  const auto buffer = std::make_unique_for_overwrite<Buffer>();
  Hasher hasher;
  Size size;
  while (size < limit) {
    const std::size_t wanted = std::min(buffer->size(), limit.bytes - size.bytes);
    const std::string_view chunk(buffer->data(), TRY(read_some(source, buffer->data(), wanted)));
    if (chunk.empty()) break;
    hasher.add(chunk);
    if (copy >= 0) TRY(write_all(copy, chunk));
    size.bytes += chunk.size();
    note_progress({chunk.size()});
  }
  return Measured{hasher.finish(), size};
}

}  // namespace policyc
