// Layers, which are folders that one job made and later jobs mount: in a bundle, and in a receipt.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "runtime/base/digest.h"
#include "runtime/base/units.h"

namespace policyc {

// An output with `type = layer`.
struct LayerOutput {
  std::string name;
  std::string path;  // a folder, relative to /out
  bool is_required = true;
  Size size;                  // each file
  Size total;                 // all files together
  std::uint64_t entries = 0;  // files, folders and links
  std::optional<std::string> scan{};
  std::string rule{};
  bool operator==(const LayerOutput&) const = default;
};

// Whose output a `layer` block trusts. Its mount has the rest.
struct LayerRule {
  std::string name;
  std::string policy;              // the maker's name, for messages
  std::optional<Digest> bundle{};  // the maker's; none for this very bundle
  std::string output{};
  bool is_optional = false;
  std::string rule{};
  bool operator==(const LayerRule&) const = default;
};

struct MadeLayer {
  std::string output;
  Digest digest;
  std::uint64_t entries = 0;
  Size size;
};

struct UsedLayer {
  Digest digest;
  std::string job_id;  // that made it
  Digest bundle;       // under which that job ran
};

}  // namespace policyc
