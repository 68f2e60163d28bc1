// Names and nonces that nobody can guess.
#pragma once

#include <cstddef>
#include <string>

namespace policyc {

// Two lower-case hex digits for each byte.
std::string random_hex(std::size_t byte_count);

}  // namespace policyc
