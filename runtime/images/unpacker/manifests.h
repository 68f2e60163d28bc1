// Finds the image in an OCI layout or an unpacked `docker save` archive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/base/file.h"

namespace policyc::unpacker {

struct Layer {
  std::string path;
  std::optional<Measured> blob;  // `docker save` gives none
  Digest unpacked;               // the config's diff_id
};

struct SourceImage {
  std::optional<Digest> digest;  // `docker save` gives none
  Measured config;
  std::vector<Layer> layers;
  std::string name;
};

// `reference` chooses among several images, or is empty.
Result<SourceImage> find_image(int source, const std::string& reference);
// Of the manifest that skopeo makes up for a `docker save` archive, from the unpacked layers.
Digest docker_save_digest(const Measured& config, const std::vector<Measured>& layers);
// A regular file of the source. Links cannot lead out of it.
Result<Fd> open_source_file(int source, const std::string& path);

}  // namespace policyc::unpacker
