// Moves outputs from the sandbox to their folder: first into a hidden draft, then all at once.
//
// With `--out results`, the files are copied to .policyrun-ATTEMPT beside it. Only when their
// receipt is in the log is that renamed to `results`, so nobody finds outputs that have none. If
// `results` cannot be replaced, the draft lies inside it, and its entries move up one by one.
#pragma once

#include <optional>
#include <string>

#include "runtime/format/receipt.h"
#include "runtime/home/home.h"

namespace policyc::acceptance {

struct ExportPlace {
  std::string folder;
  std::string draft;
};

// `out` must be new or empty, and is made now. Without it the place is in the home.
Result<ExportPlace> choose_export_place(const std::optional<std::string>& out, const Home& home,
                                        const std::string& job_id, const std::string& attempt);

// Copies the bytes and a permitted execute bit. No other mode, owner or attribute comes along.
Result<Digest> add_to_draft(const ExportPlace& place, int source_folder, const InspectedFile& file);
Result<> publish_draft(const ExportPlace& place);
// After a crash, which may have come half way through `publish_draft`. A draft that is not what the
// receipt lists is removed instead.
Result<> finish_publishing(const ExportPlace& place, const Receipt& receipt);

}  // namespace policyc::acceptance
