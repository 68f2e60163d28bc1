// Adds images to the store and removes them. Each appears or goes in one rename.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/base/digest.h"
#include "runtime/home/home.h"

namespace policyc {

struct ImportOptions {
  std::string path;
  std::string reference;            // chooses among several images
  std::optional<std::string> name;  // by default the source's, if it is more than a bare tag
  Size limit;
};

Result<Digest> import_image(const Home& home, const ImportOptions& options);
// From a kernel's package. It becomes the home's latest guest.
Result<Digest> build_guest(const Home& home, const std::string& package);
// With all its names. Fails while a job uses it.
Result<> remove_image(const Home& home, const Digest& digest);
Result<std::vector<Digest>> stored_images(const Home& home);

}  // namespace policyc
