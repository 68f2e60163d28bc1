// Bounded reading of zlib streams.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/support/result.h"

namespace policyc {

// Hands on, in pieces, the content of the stream at the front of `input`, and removes that stream.
Result<> take_inflated(std::string_view& input, std::size_t limit,
                       const std::function<void(std::string_view)>& receive);

}  // namespace policyc
