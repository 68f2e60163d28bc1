// Ed25519 keys, in the PEM forms that OpenSSL reads and writes.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/base/result.h"

namespace policyc {

struct PublicKey {
  std::array<std::uint8_t, 32> bytes{};

  // The hex SHA-256 of the DER SubjectPublicKeyInfo.
  [[nodiscard]] std::string id() const;
  [[nodiscard]] std::string pem() const;
  [[nodiscard]] bool verifies(std::string_view message, std::string_view signature) const;
  bool operator==(const PublicKey&) const = default;
};

class PrivateKey {
 public:
  static PrivateKey generate();
  static Result<PrivateKey> from_pem(std::string_view text);
  PrivateKey(const PrivateKey&) = default;
  PrivateKey& operator=(const PrivateKey&) = default;
  ~PrivateKey();

  [[nodiscard]] PublicKey public_key() const;
  [[nodiscard]] std::string pem() const;
  [[nodiscard]] std::string sign(std::string_view message) const;

 private:
  PrivateKey() = default;
  std::array<std::uint8_t, 64> bytes_{};  // the seed, then the public key
};

// How SSH writes an Ed25519 key, before its 32 bytes.
inline constexpr std::string_view ssh_key_prefix{"\0\0\0\x0bssh-ed25519\0\0\0\x20", 19};

// From PEM, or from the line of an SSH key's .pub file.
Result<PublicKey> parse_public_key(std::string_view pem);
Result<PublicKey> read_public_key(const std::string& path);
// One key, or several in PEM, one after another. The file may have up to 16MiB.
Result<std::vector<PublicKey>> read_public_keys(const std::string& path);
Result<PrivateKey> read_private_key(const std::string& path);
// Writes STEM.key (mode 0600) and STEM.pub. Never replaces a private key.
Result<PrivateKey> create_key_pair(const std::string& stem);

}  // namespace policyc
