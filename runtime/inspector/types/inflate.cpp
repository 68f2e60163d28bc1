#include "runtime/inspector/types/inflate.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <climits>
#include <memory>

namespace policyc::inspector {

Result<> take_inflated(std::string_view& input, std::size_t limit,
                       const std::function<void(std::string_view)>& receive) {
  z_stream stream{};
  if (inflateInit(&stream) != Z_OK) return fail("there is no memory to read it");
  const std::unique_ptr<z_stream, decltype(&inflateEnd)> ender(&stream, inflateEnd);
  stream.next_in = reinterpret_cast<const Bytef*>(input.data());
  stream.avail_in = static_cast<uInt>(std::min<std::size_t>(input.size(), UINT_MAX));
  std::array<char, 1 << 15> piece;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.next_out = reinterpret_cast<Bytef*>(piece.data());
    stream.avail_out = piece.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) return fail("its compressed data is damaged");
    if (stream.total_out > limit) return fail("its compressed data expands past {} bytes", limit);
    receive({piece.data(), piece.size() - stream.avail_out});
  }
  input.remove_prefix(stream.total_in);
  return {};
}

}  // namespace policyc::inspector
