#include "runtime/request/git_objects.h"

// The newer interface would link all of OpenSSL's providers for this one hash.
#define OPENSSL_SUPPRESS_DEPRECATED
#include <openssl/sha.h>
#include <zlib.h>

#include "runtime/home/private_files.h"
#include "runtime/base/path.h"
#include "runtime/base/text.h"

namespace policyc {

std::optional<std::string> loose_object_id(std::string_view path) {
  const std::string folder = parent_path(path);
  if (base_name(folder).size() != 2 || base_name(parent_path(folder)) != "objects")
    return std::nullopt;
  std::string id = base_name(folder) + base_name(path);
  if (!is_lower_hex(id, 40) && !is_lower_hex(id, 64)) return std::nullopt;
  return id;
}

std::array<std::string, 2> blob_ids(std::string_view content) {
  const std::string object = fmt::format("blob {}{}{}", content.size(), '\0', content);
  std::array<unsigned char, SHA_DIGEST_LENGTH> sha1{};
  SHA_CTX state;
  SHA1_Init(&state);
  SHA1_Update(&state, object.data(), object.size());
  SHA1_Final(sha1.data(), &state);
  std::string hex;
  for (const unsigned char byte : sha1) hex += fmt::format("{:02x}", byte);
  return {hex, digest_of(object).hex()};
}

std::optional<std::string> file_in_loose_object(std::string_view object) {
  constexpr std::size_t longest_header = 16;
  std::string plain(examined_size_limit.bytes + longest_header, '\0');
  uLongf length = plain.size();
  if (uncompress(reinterpret_cast<Bytef*>(plain.data()), &length,
                 reinterpret_cast<const Bytef*>(object.data()), object.size()) != Z_OK) {
    return std::nullopt;
  }
  plain.resize(length);
  if (!plain.starts_with("blob ")) return std::nullopt;
  return plain.substr(plain.find('\0') + 1);
}

}  // namespace policyc
