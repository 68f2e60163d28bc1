#include "runtime/format/keys.h"

#include <sodium.h>
#include <unistd.h>

#include <algorithm>

#include "runtime/base/base64.h"
#include "runtime/base/digest.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc {
namespace {

using namespace std::string_view_literals;

constexpr Size key_file_limit = kibibytes(64);
constexpr std::size_t key_length = 32;

// RFC 8410 leaves one DER encoding for each: a fixed prefix, then the 32 bytes.
struct KeyForm {
  std::string_view label;
  std::string_view der_prefix;
};
constexpr KeyForm public_form{"PUBLIC KEY", "\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00"sv};
constexpr KeyForm private_form{
    "PRIVATE KEY", "\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20"sv};

const unsigned char* as_bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

std::string to_der(const KeyForm& form, const std::uint8_t* key) {
  return std::string(form.der_prefix).append(reinterpret_cast<const char*>(key), key_length);
}

std::string to_pem(const KeyForm& form, const std::uint8_t* key) {
  return fmt::format("-----BEGIN {0}-----\n{1}\n-----END {0}-----\n", form.label,
                     encode_base64(to_der(form, key)));
}

Failure explain_missing(const KeyForm& form, std::string_view text) {
  if (text.contains("ENCRYPTED PRIVATE KEY")) {
    return fail("the key is encrypted; decrypt it with `openssl pkey`");
  }
  if (text.contains("OPENSSH PRIVATE KEY") || text.starts_with("ssh-")) {
    return fail(
        "this is an SSH key, and only `policyc` signs with one; give its .pub file to trust it");
  }
  if (text.contains("BEGIN PRIVATE KEY")) return fail("this is a private key; give the .pub file");
  if (text.contains("BEGIN PUBLIC KEY")) return fail("this is a public key; give the .key file");
  return fail("there is no `-----BEGIN {}-----` block", form.label);
}

Result<std::string> key_from_ssh_line(std::string_view line) {
  if (line.contains('\n')) return fail("there is more than one key");
  const auto words = split(line, ' ');
  if (words.front() != "ssh-ed25519") return fail("this SSH key is not of the type ssh-ed25519");
  const std::string bytes = decode_base64(words.size() > 1 ? words[1] : "").value_or("");
  if (!bytes.starts_with(ssh_key_prefix) || bytes.size() != ssh_key_prefix.size() + key_length)
    return fail("the SSH key is damaged");
  return bytes.substr(ssh_key_prefix.size());
}

Result<std::string> key_from_pem(const KeyForm& form, std::string_view text) {
  const std::string opening = fmt::format("-----BEGIN {}-----", form.label);
  const std::size_t begin = text.find(opening);
  if (begin == std::string_view::npos) return explain_missing(form, text);
  text.remove_prefix(begin + opening.size());
  const std::size_t end = text.find(fmt::format("-----END {}-----", form.label));
  if (end == std::string_view::npos) return fail("the key is cut short");
  if (text.contains(opening)) return fail("there is more than one key");

  std::string body(text.substr(0, end));
  std::erase_if(body, [](char letter) { return " \t\r\n"sv.contains(letter); });
  const auto der = decode_base64(body);
  if (!der) return fail("the key is not valid base64");
  if (!der->starts_with(form.der_prefix) || der->size() != form.der_prefix.size() + key_length) {
    return fail("this is not an Ed25519 key");
  }
  return der->substr(form.der_prefix.size());
}

}  // namespace

std::string PublicKey::id() const { return digest_of(to_der(public_form, bytes.data())).hex(); }
std::string PublicKey::pem() const { return to_pem(public_form, bytes.data()); }

bool PublicKey::verifies(std::string_view message, std::string_view signature) const {
  return signature.size() == crypto_sign_ed25519_BYTES &&
         crypto_sign_ed25519_verify_detached(as_bytes(signature), as_bytes(message), message.size(),
                                             bytes.data()) == 0;
}

PrivateKey PrivateKey::generate() {
  PrivateKey key;
  PublicKey unused;
  crypto_sign_ed25519_keypair(unused.bytes.data(), key.bytes_.data());
  return key;
}

Result<PrivateKey> PrivateKey::from_pem(std::string_view text) {
  std::string seed = TRY(key_from_pem(private_form, text));
  PrivateKey key;
  PublicKey unused;
  crypto_sign_ed25519_seed_keypair(unused.bytes.data(), key.bytes_.data(), as_bytes(seed));
  sodium_memzero(seed.data(), seed.size());
  return key;
}

PrivateKey::~PrivateKey() { sodium_memzero(bytes_.data(), bytes_.size()); }

PublicKey PrivateKey::public_key() const {
  PublicKey key;
  crypto_sign_ed25519_sk_to_pk(key.bytes.data(), bytes_.data());
  return key;
}

std::string PrivateKey::pem() const { return to_pem(private_form, bytes_.data()); }

std::string PrivateKey::sign(std::string_view message) const {
  std::string signature(crypto_sign_ed25519_BYTES, '\0');
  crypto_sign_ed25519_detached(reinterpret_cast<unsigned char*>(signature.data()), nullptr,
                               as_bytes(message), message.size(), bytes_.data());
  return signature;
}

Result<PublicKey> parse_public_key(std::string_view pem) {
  PublicKey key;
  const bool is_ssh = trim(pem).starts_with("ssh-") || trim(pem).starts_with("sk-") ||
                      trim(pem).starts_with("ecdsa-");
  std::ranges::copy(TRY(is_ssh ? key_from_ssh_line(trim(pem)) : key_from_pem(public_form, pem)),
                    key.bytes.begin());
  return key;
}

Result<PublicKey> read_public_key(const std::string& path) {
  return within(path, parse_public_key(from_saved_text(TRY(read_file(path, key_file_limit)))));
}

Result<std::vector<PublicKey>> read_public_keys(const std::string& path) {
  constexpr std::string_view last_line = "-----END PUBLIC KEY-----";
  const std::string text = from_saved_text(TRY(read_file(path, mebibytes(16))));
  std::vector<PublicKey> keys;
  for (std::string_view rest = text; keys.empty() || rest.contains("-----");) {
    const std::size_t length =
        std::min(std::min(rest.find(last_line), rest.size()) + last_line.size(), rest.size());
    keys.push_back(TRY(within(path, parse_public_key(rest.substr(0, length)))));
    rest.remove_prefix(length);
  }
  return keys;
}

Result<PrivateKey> read_private_key(const std::string& path) {
  return within(path, PrivateKey::from_pem(from_saved_text(TRY(read_file(path, key_file_limit)))));
}

Result<PrivateKey> create_key_pair(const std::string& stem) {
  PrivateKey key = PrivateKey::generate();
  TRY(create_file(stem + ".key", key.pem(), 0600));
  if (const auto written = replace_file(stem + ".pub", key.public_key().pem()); !written) {
    unlink((stem + ".key").c_str());
    return Failure(written.error());
  }
  return key;
}

}  // namespace policyc
