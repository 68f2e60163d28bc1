#include "runtime/base/json.h"
#include "runtime/images/record.h"
#include "runtime/images/unpacker/unpack.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"
#include "tests/fuzz/tar_files.h"

namespace policyc {
namespace {

using Names = std::map<std::string, Json>;

void fill_in(Json& value, const Names& names) {
  if (const std::string* text = value.if_string(); text != nullptr && names.contains(*text)) {
    value = names.at(*text);
  } else if (auto* items = value.if_array()) {
    for (Json& item : *items) fill_in(item, names);
  } else if (auto* members = value.if_object()) {
    for (auto& member : *members) fill_in(member.second, names);
  }
}

std::string add_blob(std::size_t number, const std::string& bytes, Names& names) {
  const std::string path = "blobs/sha256/" + digest_of(bytes).hex();
  names[fmt::format("digest {}", number)] = to_string(digest_of(bytes));
  names[fmt::format("size {}", number)] = bytes.size();
  names[fmt::format("path {}", number)] = path;
  put_file("source/" + path, bytes);
  return "source/" + path;
}

Result<unpacker::Unpacked> unpack() {
  required(remove_tree("root"), "the last root can be removed");
  return unpacker::unpack_image(open_folder("source").get(), true, "", mebibytes(1));
}

}  // namespace

// The input is a list of documents, which become blobs 1, 2… after a layer. The last is index.json
// if it is an object, and else manifest.json. A string such as "digest 1" stands for that value of
// an earlier blob, so that a change to one document does not just break the next one's digest.
void fuzz(std::string_view input) {
  Json documents = parse_json(input).value_or(Json());
  if (documents.if_array() == nullptr || documents.if_array()->empty()) return;
  const Scratch scratch;
  Names names{{"architecture", host_platform.substr(host_platform.find('/') + 1)}};
  const std::string layer = add_blob(0, tar_member('0', "file", "signed"), names);
  std::size_t number = 0;
  for (Json& document : *documents.if_array()) {
    fill_in(document, names);
    add_blob(++number, canonical_json(document), names);
  }
  const Json& last = documents.if_array()->back();
  put_file(last.if_object() ? "source/index.json" : "source/manifest.json", canonical_json(last));

  if (!unpack() || !path_exists("root/file")) return;
  put_file(layer, tar_member('0', "file", "forged"));
  require(!unpack(), "an image's digest covers every layer that is unpacked");
}

}  // namespace policyc
