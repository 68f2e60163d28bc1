// A range of a file that may hold a secret. The edge of a part could cut one in two, so the server
// is asked for a margin on each side, which is searched and then dropped.
#pragma once

#include <limits>

#include "runtime/net/head.h"

namespace policyc::broker {

// The bytes of a body that are passed on.
struct Window {
  std::uint64_t start = 0;
  std::uint64_t end = std::numeric_limits<std::uint64_t>::max();

  // How many of the body's first `length` bytes are in it.
  [[nodiscard]] std::uint64_t share_of(std::uint64_t length) const;
};

// Does it say that its body is a range of bytes? Some services count items instead.
bool counts_in_bytes(const net::Head& response);
// Is its body less than the whole, and cut at some byte? Some servers send such a part with a 200.
bool is_byte_part(const net::Head& response, std::string_view method, const net::Fields& request);
// Does any field look like a range, also one of a service's own?
bool may_choose_a_part(const net::Fields& request);
// False if the request had no range that the broker knows.
bool remove_ranges(net::Fields& request);

class ByteRange {
 public:
  // Adds the margins to a request for one range of bytes, and gives the range that was wanted. Any
  // other request for bytes becomes one for the whole.
  static std::optional<ByteRange> widen(net::Fields& request, std::uint64_t margin);

  // Makes a part's head that of the range that was wanted, or a 416. Nothing, and no change, if the
  // part lacks a margin.
  [[nodiscard]] std::optional<Window> narrow(net::Head& part) const;

 private:
  static std::optional<ByteRange> parse(std::string_view text, std::uint64_t margin);
  [[nodiscard]] std::string widened() const;

  // Without `first_`, `last_` is the length of the file's end.
  std::optional<std::uint64_t> first_;
  std::optional<std::uint64_t> last_;
  std::uint64_t margin_ = 0;
};

}  // namespace policyc::broker
