#include "runtime/unpacker/manifests.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>

#include "runtime/format/images/record.h"
#include "runtime/format/json_fields.h"
#include "runtime/support/text.h"

namespace policyc {
namespace {

constexpr Size document_limit = mebibytes(4);
constexpr std::size_t layer_limit = 256;
constexpr int index_depth_limit = 4;

// These documents are open to extension, so unknown fields are passed over.
const Json& member(const Json& object, std::string_view key) {
  static const Json absent;
  const Json* found = object.find(key);
  return found == nullptr ? absent : *found;
}

std::string text_at(const Json& object, std::string_view key) {
  const std::string* text = member(object, key).if_string();
  return text == nullptr ? "" : *text;
}

template <typename T>
Result<T> field_at(const Json& object, std::string_view key) {
  return within(key, decode<T>(member(object, key)));
}

Result<Measured> blob_of(const Json& descriptor) {
  const auto digest = TRY(field_at<Digest>(descriptor, "digest"));
  return Measured{digest, TRY(field_at<Size>(descriptor, "size"))};
}

std::string path_of(const Measured& blob) { return "blobs/sha256/" + blob.digest.hex(); }

Result<std::string> read_document(int source, const std::string& path) {
  const Fd file = TRY(open_source_file(source, path));
  return within(path, read_all(file.get(), document_limit));
}

Result<Json> read_blob(int source, const Measured& blob) {
  const std::string text = TRY(read_document(source, path_of(blob)));
  if (text.size() != blob.size.bytes || digest_of(text) != blob.digest) {
    return fail("the blob {} does not match its digest and size", to_string(blob.digest));
  }
  return within(path_of(blob), parse_json(text));
}

std::string platform_of(const Json& object) {
  return text_at(object, "os") + "/" + text_at(object, "architecture");
}

// A higher variant, such as amd64/v3, may need instructions that this processor lacks.
bool suits_host(const Json& descriptor) {
  const Json& platform = member(descriptor, "platform");
  const std::string variant = text_at(platform, "variant");
  return platform.is_null() || (platform_of(platform) == host_platform &&
                                (variant.empty() || variant == "v1" || variant == "v8"));
}

// The only parts of the config that are read are the platform and the layers' digests.
Result<> apply_config(const Json& config, std::vector<Layer>& layers) {
  if (platform_of(config) != host_platform) {
    return fail("the image is for {}, and this host is {}", shortened(platform_of(config), 60),
                host_platform);
  }
  if (layers.size() > layer_limit) return fail("the image has over {} layers", layer_limit);
  const Json& rootfs = member(config, "rootfs");
  if (layers.empty() && member(rootfs, "diff_ids").is_null()) return {};
  const auto digests = TRY(field_at<std::vector<Digest>>(rootfs, "diff_ids"));
  if (digests.size() != layers.size()) {
    return fail("the config lists {}, and the manifest {}", count_of(digests.size(), "layer"),
                layers.size());
  }
  for (std::size_t i = 0; i < layers.size(); ++i) layers[i].unpacked = digests[i];
  return {};
}

struct Candidate {
  Json entry;
  std::vector<std::string> names;
};

Result<Candidate> choose(std::vector<Candidate> candidates, const std::string& reference) {
  std::vector<std::string> names;
  for (const auto& each : candidates)
    names.insert(names.end(), each.names.begin(), each.names.end());
  const std::string known = names.empty() ? "none has a name" : shortened(join(names, ", "), 400);
  if (!reference.empty()) {
    std::erase_if(candidates,
                  [&](const auto& each) { return std::ranges::count(each.names, reference) == 0; });
    if (candidates.empty()) return fail("it has no image `{}` ({})", reference, known);
    candidates.front().names = {reference};
  }
  if (candidates.empty()) return fail("it has no image for {}", host_platform);
  if (candidates.size() > 1) return fail("it has several images; choose with --ref ({})", known);
  return std::move(candidates.front());
}

Result<Json> read_manifest(int source, const Json& descriptor, int depth) {
  Json document = TRY(read_blob(source, TRY(blob_of(descriptor))));
  if (document.find("manifests") == nullptr) return document;
  // Tools would disagree on what such a digest means.
  if (document.find("layers") != nullptr) return fail("a blob is both an index and a manifest");
  if (depth == index_depth_limit) return fail("its indexes are nested over {} deep", depth);
  const auto entries = TRY(field_at<std::vector<Json>>(document, "manifests"));
  const auto suited = std::ranges::find_if(entries, suits_host);
  if (suited == entries.end()) return fail("it has no image for {}", host_platform);
  return read_manifest(source, *suited, depth + 1);
}

Result<SourceImage> find_oci_image(int source, const std::string& reference) {
  const Json index =
      TRY(within("index.json", parse_json(TRY(read_document(source, "index.json")))));
  std::vector<Candidate> candidates;
  for (const Json& entry : TRY(field_at<std::vector<Json>>(index, "manifests"))) {
    if (!suits_host(entry)) continue;
    candidates.push_back({entry, {}});
    for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
      std::string name = text_at(member(entry, "annotations"), key);
      if (!name.empty()) candidates.back().names.push_back(std::move(name));
    }
  }
  const Candidate chosen = TRY(choose(std::move(candidates), reference));
  const Json manifest = TRY(read_manifest(source, chosen.entry, 0));

  SourceImage image;
  image.digest = TRY(blob_of(chosen.entry)).digest;
  image.config = TRY(within("config", blob_of(member(manifest, "config"))));
  if (!chosen.names.empty()) image.name = chosen.names.front();
  for (const Json& layer : TRY(field_at<std::vector<Json>>(manifest, "layers"))) {
    const std::string type = text_at(layer, "mediaType");
    if (!type.ends_with(".tar") && !type.ends_with("gzip") && !type.ends_with("zstd")) {
      return fail("a layer has the type `{}`, not tar, gzip or zstd", shortened(type, 100));
    }
    const Measured blob = TRY(within("layers", blob_of(layer)));
    image.layers.push_back({path_of(blob), blob, {}});
  }
  TRY(apply_config(TRY(read_blob(source, image.config)), image.layers));
  return image;
}

Result<SourceImage> find_docker_image(int source, const std::string& reference) {
  const std::string list = TRY(read_document(source, "manifest.json"));
  std::vector<Candidate> candidates;
  for (const Json& entry : TRY(within("manifest.json", decode_text<std::vector<Json>>(list)))) {
    const auto tags = TRY(field_at<std::optional<std::vector<std::string>>>(entry, "RepoTags"));
    candidates.push_back({entry, tags.value_or(std::vector<std::string>())});
  }
  const Candidate chosen = TRY(choose(std::move(candidates), reference));
  const auto config_path = TRY(field_at<std::string>(chosen.entry, "Config"));
  const std::string config = TRY(read_document(source, config_path));

  SourceImage image;
  image.config = {digest_of(config), {config.size()}};
  // Its name is the only digest that the archive gives for it.
  if (!config_path.contains(image.config.digest.hex())) {
    return fail("the config {} does not match its digest", shortened(config_path, 100));
  }
  if (!chosen.names.empty()) image.name = chosen.names.front();
  for (const auto& path : TRY(field_at<std::vector<std::string>>(chosen.entry, "Layers"))) {
    image.layers.push_back({path, std::nullopt, {}});
  }
  TRY(apply_config(TRY(within("the config", parse_json(config))), image.layers));
  return image;
}

std::string docker_descriptor(std::string_view type, const Measured& blob) {
  return fmt::format(R"({{"mediaType":"application/vnd.docker.{}","size":{},"digest":"{}"}})", type,
                     blob.size.bytes, to_string(blob.digest));
}

}  // namespace

Result<Fd> open_source_file(int source, const std::string& path) {
  Fd file = TRY(open_resolving(source, path, O_RDONLY | O_NONBLOCK, 0, RESOLVE_IN_ROOT));
  struct stat status{};
  if (fstat(file.get(), &status) == 0 && S_ISREG(status.st_mode)) return file;
  return fail("{} is not a regular file", shortened(path, 100));
}

Result<SourceImage> find_image(int source, const std::string& reference) {
  const auto has = [&](const char* name) { return open_at(source, name, O_PATH | O_NOFOLLOW); };
  if (has("index.json")) return find_oci_image(source, reference);
  if (has("manifest.json")) return find_docker_image(source, reference);
  return fail("it is neither an OCI layout nor a `docker save` archive");
}

Digest docker_save_digest(const Measured& config, const std::vector<Measured>& layers) {
  std::vector<std::string> descriptors;
  descriptors.reserve(layers.size());
  // skopeo calls each layer gzip, although it gives the size and digest of the plain tar.
  for (const Measured& layer : layers) {
    descriptors.push_back(docker_descriptor("image.rootfs.diff.tar.gzip", layer));
  }
  return digest_of(fmt::format(
      R"({{"schemaVersion":2,"mediaType":"application/vnd.docker.distribution.manifest.v2+json",)"
      R"("config":{},"layers":[{}]}})",
      docker_descriptor("container.image.v1+json", config), join(descriptors, ",")));
}

}  // namespace policyc
