#include "compiler/cli/signing_key.h"

#include <fcntl.h>
#include <openssl/evp.h>
#include <openssl/pem.h>
#include <openssl/pkcs12.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>

#include "compiler/cli/ssh_agent.h"
#include "runtime/base/base64.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"
#include "runtime/net/openssl.h"

namespace policyc::compiler {
namespace {

// What OWASP asks of PBKDF2 with SHA-256.
constexpr int pass_phrase_rounds = 600'000;
constexpr std::size_t shortest_pass_phrase = 8;

// Standard input may be a job's or a script's, so only a terminal is asked.
Result<std::string> ask_pass_phrase(const std::string& path, bool is_new) {
  if (!open_file("/dev/tty", O_RDWR))
    return fail("there is no terminal on which to ask for a pass phrase; use ssh-agent instead");
  std::array<char, 1024> typed{};
  const std::string prompt = fmt::format("Pass phrase for {}: ", printable(path));
  if (EVP_read_pw_string(typed.data(), typed.size() - 1, prompt.c_str(), is_new ? 1 : 0) != 0)
    return fail("{}", is_new ? "the two pass phrases differ" : "no pass phrase was given");
  return std::string(typed.data());
}

net::Owned<BIO> reader_of(std::string_view text) {
  return net::Owned<BIO>(BIO_new_mem_buf(text.data(), static_cast<int>(text.size())));
}

std::string written_to(const net::Owned<BIO>& memory) {
  char* bytes = nullptr;
  const long size = BIO_get_mem_data(memory.get(), &bytes);
  return {bytes, static_cast<std::size_t>(size)};
}

Result<PrivateKey> unlock(const std::string& path, std::string_view text) {
  std::string phrase = TRY(ask_pass_phrase(path, false));
  const net::Owned<EVP_PKEY> key(
      PEM_read_bio_PrivateKey(reader_of(text).get(), nullptr, nullptr, phrase.data()));
  const net::Owned<BIO> plain(BIO_new(BIO_s_secmem()));
  if (!key ||
      PEM_write_bio_PrivateKey(plain.get(), key.get(), nullptr, nullptr, 0, nullptr, nullptr) != 1)
    return fail("the pass phrase is wrong, or the key is damaged");
  return PrivateKey::from_pem(written_to(plain));
}

// Its public half is never encrypted.
Result<PublicKey> public_half_of_ssh_key(std::string_view text) {
  std::string body;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.contains("-----")) body += trim(line);
  }
  const std::string bytes = decode_base64(body).value_or("");
  PublicKey key;
  const std::size_t found = bytes.find(ssh_key_prefix);
  if (found == std::string::npos || bytes.size() < found + ssh_key_prefix.size() + key.bytes.size())
    return fail("this SSH key is not of the type ssh-ed25519");
  std::copy_n(&bytes[found + ssh_key_prefix.size()], key.bytes.size(), key.bytes.begin());
  return key;
}

}  // namespace

Result<SigningKey> SigningKey::open(const std::string& path) {
  const std::string text = from_saved_text(TRY(read_file(path, kibibytes(64))));
  SigningKey key;
  if (const bool is_private = text.contains("BEGIN OPENSSH PRIVATE KEY");
      is_private || (!text.contains("-----BEGIN") && text.contains("ssh"))) {
    key.public_ =
        TRY(within(path, is_private ? public_half_of_ssh_key(text) : parse_public_key(text)));
    TRY(within(path, check_agent_has(key.public_)));
    return key;
  }
  key.private_ =
      TRY(within(path, text.contains("BEGIN ENCRYPTED PRIVATE KEY") ? unlock(path, text)
                                                                    : PrivateKey::from_pem(text)));
  key.public_ = key.private_->public_key();
  return key;
}

Result<std::string> SigningKey::signature_of(const Envelope& envelope) const {
  const std::string message = signed_bytes(envelope);
  return private_ ? private_->sign(message) : sign_with_agent(public_, message);
}

Result<> SigningKey::sign(Envelope& envelope) const {
  envelope.add_signature(public_, TRY(signature_of(envelope)));
  return {};
}

Result<PublicKey> create_locked_key_pair(const std::string& stem) {
  const std::string path = stem + ".key";
  const std::string phrase = TRY(ask_pass_phrase(path, true));
  if (phrase.size() < shortest_pass_phrase)
    return fail("a pass phrase has at least {} characters", shortest_pass_phrase);
  const PrivateKey key = PrivateKey::generate();
  const std::string pem = key.pem();
  const std::unique_ptr<PKCS8_PRIV_KEY_INFO, void (*)(PKCS8_PRIV_KEY_INFO*)> plain(
      PEM_read_bio_PKCS8_PRIV_KEY_INFO(reader_of(pem).get(), nullptr, nullptr, nullptr),
      PKCS8_PRIV_KEY_INFO_free);
  const std::unique_ptr<X509_SIG, void (*)(X509_SIG*)> locked(
      plain ? PKCS8_encrypt(-1, EVP_aes_256_cbc(), phrase.data(), static_cast<int>(phrase.size()),
                            nullptr, 16, pass_phrase_rounds, plain.get())
            : nullptr,
      X509_SIG_free);
  const net::Owned<BIO> text(BIO_new(BIO_s_mem()));
  if (!locked || PEM_write_bio_PKCS8(text.get(), locked.get()) != 1)
    return net::fail_openssl("cannot encrypt the key");
  TRY(create_file(path, written_to(text), 0600));
  const Result<> written = replace_file(stem + ".pub", key.public_key().pem());
  if (!written) unlink(path.c_str());
  TRY(written);
  return key.public_key();
}

}  // namespace policyc::compiler
