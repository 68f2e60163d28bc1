#include "runtime/images/unpacker/unpack.h"

#include <fcntl.h>
#include <unistd.h>

#include "runtime/images/unpacker/manifests.h"
#include "runtime/images/unpacker/tree.h"

namespace policyc::unpacker {
namespace {

constexpr std::size_t tar_block = 512;

Result<int> rewound(const Fd& file) {
  if (lseek(file.get(), 0, SEEK_SET) != 0) return fail_errno("cannot seek");
  return file.get();
}

// Into a file of our own, which cannot change between its check and its use.
Result<Fd> decompress(int source, const Layer& layer, Allowance& allowance, Size limit) {
  const Fd blob = TRY(open_source_file(source, layer.path));
  if (layer.blob) {
    TRY(Allowance(limit).spend(layer.blob->size.bytes));
    const Measured found = TRY(measure_file(blob.get(), {layer.blob->size.bytes + 1}));
    if (found.digest != layer.blob->digest || found.size != layer.blob->size) {
      return fail("the blob {} does not match its digest and size", to_string(layer.blob->digest));
    }
  }
  Fd plain = TRY(open_file("layer", O_RDWR | O_CREAT | O_EXCL, 0600));
  TRY(remove_tree("layer"));
  auto stream = TRY(ArchiveReader::open(TRY(rewound(blob)), Packing::stream, limit));
  if (TRY(stream.next())) TRY(stream.copy_to(plain.get(), allowance));
  return plain;
}

Result<Measured> apply_layer(int source, const Layer& layer, Tree& tree, Allowance& allowance,
                             Size limit) {
  const Fd plain = TRY(decompress(source, layer, allowance, limit));
  const Measured found = TRY(measure_file(TRY(rewound(plain)), limit));
  if (found.digest != layer.unpacked) {
    return fail("it does not match the digest {} in the config", to_string(layer.unpacked));
  }
  // `umoci insert` ends a layer without the padding that libarchive insists on.
  TRY(write_all(plain.get(),
                std::string((tar_block - (found.size.bytes % tar_block)) % tar_block, '\0')));
  auto whiteouts = TRY(ArchiveReader::open(TRY(rewound(plain)), Packing::plain_tar, limit));
  TRY(tree.apply_whiteouts(whiteouts));
  if (whiteouts.extent() > found.size) return fail("its last member is cut short");
  auto members = TRY(ArchiveReader::open(TRY(rewound(plain)), Packing::plain_tar, limit));
  TRY(tree.extract(members));
  return found;
}

Result<Unpacked> unpack_folder(int source, const std::string& reference, Size limit) {
  const SourceImage image = TRY(find_image(source, reference));
  Tree tree = TRY(Tree::create("root", limit));
  Allowance allowance(limit);
  std::vector<Measured> layers;
  layers.reserve(image.layers.size());
  for (const Layer& layer : image.layers) {
    const std::string label = fmt::format("layer {}", layers.size() + 1);
    layers.push_back(TRY(within(label, apply_layer(source, layer, tree, allowance, limit))));
  }
  return Unpacked{image.digest.value_or(docker_save_digest(image.config, layers)), image.name};
}

}  // namespace

Result<Unpacked> unpack_image(int source, bool is_folder, const std::string& reference,
                              Size limit) {
  if (is_folder) return unpack_folder(source, reference, limit);
  // The index may come last, and the archive may be compressed or a pipe.
  Tree folder = TRY(Tree::create("source", limit));
  auto archive = TRY(ArchiveReader::open(source, Packing::any_tar, limit));
  TRY(folder.extract(archive));
  return unpack_folder(folder.root(), reference, limit);
}

}  // namespace policyc::unpacker
