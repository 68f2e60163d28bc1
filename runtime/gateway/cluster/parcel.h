// A folder as one stream of bytes, which is a stored format. After the line "parcel 1", each entry
// is
//
//   KIND PATH_LENGTH SIZE MODIFIED\n  and then its path and its content
//
// where KIND is d for a folder, f for a file, x for one that may be run, and l for a link. The last
// line is "end". Nothing is held in memory but one piece.
#pragma once

#include <functional>
#include <string_view>

#include "runtime/base/result.h"
#include "runtime/gateway/store/uploads.h"

namespace policyc::gateway::cluster {

using PieceSink = std::function<Result<>(std::string_view)>;

// `takes` is asked of each name at the top.
Result<> write_parcel(int folder, const std::function<bool(const std::string&)>& takes,
                      const PieceSink& sink);

// Into an empty folder. It follows no link, and writes nothing outside that.
Result<> unpack_parcel(const BodySource& source, int folder);

}  // namespace policyc::gateway::cluster
