// The store of pinned images, as its readers see it. docs/formats.md has the layout.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "runtime/base/digest.h"
#include "runtime/base/file.h"
#include "runtime/home/home.h"
#include "runtime/images/stamps.h"

namespace policyc {

// An image or a layer.
struct OpenImage {
  Fd root;           // O_PATH
  std::string path;  // of `root`
  Fd lock;           // shared; the image cannot be removed while any copy of this is open
  std::size_t restored_times = 0;
  Digest contents{};
  std::optional<Digest> times{};
};

// For a tree that has no digest of its own.
Digest digest_of_tree(const Digest& contents, const Digest& times);

// The tree in the folder `path`, which is rehashed unless its stamps pass `check`. Fails with
// system_code ENOENT if there is none, and otherwise with what has changed.
Result<OpenImage> open_stored_tree(const std::string& path, const Digest& digest,
                                   std::optional<StampCheck> check);

// A name is looked up, and a digest must be in the store.
Result<Digest> resolve_image(const Home& home, std::string_view name_or_digest);
// Makes the quick check for changes. Every error names `digest`.
Result<OpenImage> open_image(const Home& home, const Digest& digest);
// Rehashes every file. After a failure, `open_image` fails too until the image is whole again.
// Gives the number of files whose modification time had to be set back.
Result<std::size_t> verify_image(const Home& home, const Digest& digest);

// The guest that this home built last, if any.
Result<std::optional<Digest>> latest_guest(const Home& home);

using ImageNames = std::map<std::string, Digest>;

Result<ImageNames> read_image_names(const Home& home);
Result<> write_image_names(const Home& home, const ImageNames& names);

}  // namespace policyc
