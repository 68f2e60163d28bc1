#include "runtime/images/unpacker/manifests.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <span>

#include "runtime/base/json_fields.h"
#include "runtime/base/text.h"
#include "runtime/images/record.h"

namespace policyc::unpacker {
namespace {

constexpr Size document_limit = mebibytes(4);
constexpr std::size_t layer_limit = 256;
constexpr int index_depth_limit = 4;
constexpr std::size_t manifest_limit = 256;

constexpr std::array<std::string_view, 4> manifest_types{
    "application/vnd.oci.image.manifest.v1+json", "application/vnd.oci.image.index.v1+json",
    "application/vnd.docker.distribution.manifest.v2+json",
    "application/vnd.docker.distribution.manifest.list.v2+json"};
constexpr std::array<std::string_view, 2> config_types{
    "application/vnd.oci.image.config.v1+json", "application/vnd.docker.container.image.v1+json"};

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

// Go writes an empty list as null.
template <typename T>
Result<std::vector<T>> list_at(const Json& object, std::string_view key) {
  if (member(object, key).is_null()) return {};
  return field_at<std::vector<T>>(object, key);
}

bool is_absent_or_among(const std::string& type, std::span<const std::string_view> known) {
  return type.empty() || std::ranges::count(known, type) != 0;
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

// The specification has a reader pass over entries of types that it does not know.
bool may_lead_to_image(const Json& descriptor) {
  return is_absent_or_among(text_at(descriptor, "mediaType"), manifest_types) &&
         is_absent_or_among(text_at(descriptor, "artifactType"), config_types) &&
         text_at(member(descriptor, "annotations"), "vnd.docker.reference.type") !=
             "attestation-manifest" &&
         suits_host(descriptor);
}

bool is_tar_layer(const Json& layer) {
  const std::string type = text_at(layer, "mediaType");
  return type.ends_with(".tar") || type.ends_with("gzip") || type.ends_with("zstd");
}

// Signatures and attestations may have an image's kind of config, but never its kind of layer.
bool is_artifact(const Json& manifest, const std::vector<Json>& layers) {
  const auto is_foreign = [](const Json& layer) {
    return !is_tar_layer(layer) && !text_at(layer, "mediaType").contains(".tar+");
  };
  return !is_absent_or_among(text_at(member(manifest, "config"), "mediaType"), config_types) ||
         (!layers.empty() && std::ranges::all_of(layers, is_foreign));
}

Result<> check_platform(const Json& config) {
  if (platform_of(config) == host_platform) return {};
  return fail("the image is for {}, and this host is {}", shortened(platform_of(config), 60),
              host_platform);
}

// The only parts of the config that are read are the platform and the layers' digests.
Result<> apply_config(const Json& config, std::vector<Layer>& layers) {
  if (layers.size() > layer_limit) return fail("the image has over {} layers", layer_limit);
  const auto digests = TRY(list_at<Digest>(member(config, "rootfs"), "diff_ids"));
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

std::string names_of(const std::vector<Candidate>& candidates) {
  std::vector<std::string> names;
  for (const auto& each : candidates)
    names.insert(names.end(), each.names.begin(), each.names.end());
  return names.empty() ? "none has a name" : shortened(join(names, ", "), 400);
}

Result<> keep_named(std::vector<Candidate>& candidates, const std::string& reference) {
  if (reference.empty()) return {};
  const std::string known = names_of(candidates);
  std::erase_if(candidates,
                [&](const auto& each) { return std::ranges::count(each.names, reference) == 0; });
  if (candidates.empty()) return fail("it has no image `{}` ({})", reference, known);
  for (Candidate& each : candidates) each.names = {reference};
  return {};
}

Failure several_images(const std::vector<Candidate>& candidates) {
  return fail("it has several images; choose with --ref ({})", names_of(candidates));
}

// Follows descriptors to the first image for this host. A blob that is missing or damaged is an
// error, never a reason to take the next: what an index means must follow from its digest alone.
class ImageSearch {
 public:
  explicit ImageSearch(int source) : source_(source) {}

  Result<std::optional<SourceImage>> follow(const Json& descriptor, int depth) {
    if (++visited_ > manifest_limit)
      return fail("it has over {} manifests and indexes to look through", manifest_limit);
    const Json document = TRY(read_blob(source_, TRY(blob_of(descriptor))));
    if (document.find("manifests") == nullptr) return read_image(document);
    // Tools would disagree on what such a digest means.
    if (document.find("layers") != nullptr) return fail("a blob is both an index and a manifest");
    if (depth == index_depth_limit) return fail("its indexes are nested over {} deep", depth);
    for (const Json& entry : TRY(list_at<Json>(document, "manifests"))) {
      if (!may_lead_to_image(entry)) continue;
      if (auto image = TRY(follow(entry, depth + 1))) return image;
    }
    return std::nullopt;
  }

  [[nodiscard]] Failure none_found() const { return Failure(why_none_); }

 private:
  Result<std::optional<SourceImage>> read_image(const Json& manifest) {
    const auto layers = TRY(list_at<Json>(manifest, "layers"));
    if (is_artifact(manifest, layers)) return std::nullopt;
    SourceImage image;
    image.config = TRY(within("config", blob_of(member(manifest, "config"))));
    const Json config = TRY(read_blob(source_, image.config));
    if (const auto suits = check_platform(config); !suits) {
      why_none_ = suits.error();
      return std::nullopt;
    }
    for (const Json& layer : layers) {
      if (!is_tar_layer(layer)) {
        return fail("a layer has the type `{}`, not tar, gzip or zstd",
                    shortened(text_at(layer, "mediaType"), 100));
      }
      const Measured blob = TRY(within("layers", blob_of(layer)));
      image.layers.push_back({path_of(blob), blob, {}});
    }
    TRY(apply_config(config, image.layers));
    return image;
  }

  int source_;
  std::size_t visited_ = 0;
  Error why_none_ = fail("it has no image for {}", host_platform).error();
};

Result<SourceImage> find_oci_image(int source, const std::vector<Json>& entries,
                                   const std::string& reference) {
  std::vector<Candidate> candidates;
  for (const Json& entry : entries) {
    if (!may_lead_to_image(entry)) continue;
    candidates.push_back({entry, {}});
    for (const char* key : {"io.containerd.image.name", "org.opencontainers.image.ref.name"}) {
      std::string name = text_at(member(entry, "annotations"), key);
      if (!name.empty()) candidates.back().names.push_back(std::move(name));
    }
  }
  TRY(keep_named(candidates, reference));

  ImageSearch search(source);
  std::optional<SourceImage> chosen;
  for (const Candidate& candidate : candidates) {
    const Digest digest = TRY(blob_of(candidate.entry)).digest;
    if (chosen && chosen->digest == digest) continue;  // one image under several tags
    auto image = TRY(search.follow(candidate.entry, 0));
    if (!image) continue;
    if (chosen) return several_images(candidates);
    image->digest = digest;
    if (!candidate.names.empty()) image->name = candidate.names.front();
    chosen = std::move(image);
  }
  if (!chosen) return search.none_found();
  return std::move(*chosen);
}

Result<SourceImage> find_docker_image(int source, const std::string& reference) {
  const std::string list = TRY(read_document(source, "manifest.json"));
  std::vector<Candidate> candidates;
  for (const Json& entry : TRY(within("manifest.json", decode_text<std::vector<Json>>(list)))) {
    candidates.push_back({entry, TRY(list_at<std::string>(entry, "RepoTags"))});
  }
  TRY(keep_named(candidates, reference));
  if (candidates.empty()) return fail("it has no image");
  if (candidates.size() > 1) return several_images(candidates);
  const Candidate& chosen = candidates.front();
  const auto config_path = TRY(field_at<std::string>(chosen.entry, "Config"));
  const std::string config = TRY(read_document(source, config_path));

  SourceImage image;
  image.config = {digest_of(config), {config.size()}};
  // Its name is the only digest that the archive gives for it.
  if (!config_path.contains(image.config.digest.hex())) {
    return fail("the config {} does not match its digest", shortened(config_path, 100));
  }
  if (!chosen.names.empty()) image.name = chosen.names.front();
  for (const auto& path : TRY(list_at<std::string>(chosen.entry, "Layers"))) {
    image.layers.push_back({path, std::nullopt, {}});
  }
  const Json parsed = TRY(within("the config", parse_json(config)));
  TRY(check_platform(parsed));
  TRY(apply_config(parsed, image.layers));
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
  if (has("index.json")) {
    const Json index =
        TRY(within("index.json", parse_json(TRY(read_document(source, "index.json")))));
    const auto entries = TRY(within("index.json", list_at<Json>(index, "manifests")));
    // Docker 25 lists an image that was saved by its id only in manifest.json.
    if (!entries.empty() || !has("manifest.json"))
      return find_oci_image(source, entries, reference);
  }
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

}  // namespace policyc::unpacker
