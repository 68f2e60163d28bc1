// What a layer may hold: files, folders, and links that stay inside it.
#pragma once

#include <functional>
#include <string>

#include "runtime/base/result.h"
#include "runtime/format/layer_rules.h"

namespace policyc {

inline constexpr std::size_t layer_link_length_limit = 1024;

// Reads no file. It gives each regular one's path to `check_file`. The result has no digest yet.
Result<MadeLayer> measure_layer(int folder, const LayerOutput& output,
                                const std::function<Result<>(const std::string&)>& check_file);

}  // namespace policyc
