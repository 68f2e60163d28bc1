// Bounded reading of zlib streams.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/base/result.h"

namespace policyc::inspector {

// Hands on, in pieces, the content of the stream at the front of `input`, and removes that stream.
Result<> take_inflated(std::string_view& input, std::size_t limit,
                       const std::function<void(std::string_view)>& receive);

}  // namespace policyc::inspector
