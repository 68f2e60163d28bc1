#include "runtime/gateway/cluster/member_link.h"

#include <openssl/hmac.h>
#include <openssl/ssl.h>

#include <algorithm>
#include <cstring>

#include "runtime/base/digest.h"
#include "runtime/base/file.h"
#include "runtime/base/text.h"

namespace policyc::gateway::cluster {
namespace {

constexpr std::size_t shortest_secret = 32;
constexpr std::size_t most_secrets = 8;

Digest derived_from(const std::string& secret, std::string_view purpose, std::string_view text) {
  const std::string message = fmt::format("policygate {}\n{}", purpose, text);
  Digest digest;
  if (HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), net::as_bytes(message),
           message.size(), digest.bytes.data(), nullptr) == nullptr)
    broken_invariant("OpenSSL has no HMAC");
  return digest;
}

// The identity says which secret the key follows from.
struct SharedKey {
  std::string identity;
  Digest key;
};

SharedKey shared_key(const std::string& secret, const std::string& member) {
  return {derived_from(secret, "identity", member).hex(), derived_from(secret, "key", member)};
}

unsigned give_key(const SharedKey& shared, unsigned char* key, unsigned room) {
  if (room < shared.key.bytes.size()) return 0;
  std::ranges::copy(shared.key.bytes, key);
  return static_cast<unsigned>(shared.key.bytes.size());
}

// OpenSSL takes a key from these callbacks to be for SHA-256.
Result<net::Owned<SSL_CTX>> make_member_context() {
  net::Owned<SSL_CTX> context = TRY(net::make_tls_context());
  if (SSL_CTX_set_min_proto_version(context.get(), TLS1_3_VERSION) != 1 ||
      SSL_CTX_set_ciphersuites(context.get(), "TLS_AES_128_GCM_SHA256") != 1)
    return net::fail_openssl("cannot set up TLS");
  return context;
}

}  // namespace

Result<MemberLink> MemberLink::open(const std::string& secret_file, std::string own_id) {
  MemberLink link;
  link.own_id_ = std::move(own_id);
  const std::string text = from_saved_text(TRY(read_file(secret_file, kibibytes(16))));
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty()) link.secrets_.emplace_back(trim(line));
  }
  const auto is_short = [](const std::string& secret) { return secret.size() < shortest_secret; };
  if (link.secrets_.empty() || link.secrets_.size() > most_secrets ||
      std::ranges::any_of(link.secrets_, is_short)) {
    return with_advice(fail("{} must have 1 to {} lines, each a secret of at least {} characters",
                            secret_file, most_secrets, shortest_secret),
                       "`openssl rand -hex 32` makes one");
  }
  link.client_context_ = TRY(make_member_context());
  // It trusts no authority, so a server that shows a certificate in place of the key is refused.
  SSL_CTX_set_verify(link.client_context_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_psk_client_callback(
      link.client_context_.get(),
      [](SSL* session, const char* /*hint*/, char* identity, unsigned identity_room,
         unsigned char* key, unsigned room) -> unsigned {
        const auto& shared = *static_cast<const SharedKey*>(SSL_get_app_data(session));
        if (shared.identity.size() >= identity_room) return 0;
        std::memcpy(identity, shared.identity.c_str(), shared.identity.size() + 1);
        return give_key(shared, key, room);
      });
  return link;
}

// It has no certificate, so no handshake succeeds without the key.
Result<net::Owned<SSL_CTX>> MemberLink::server_context() const {
  net::Owned<SSL_CTX> context = TRY(make_member_context());
  SSL_CTX_set_ex_data(context.get(), 0, const_cast<MemberLink*>(this));
  SSL_CTX_set_psk_server_callback(
      context.get(),
      [](SSL* session, const char* identity, unsigned char* key, unsigned room) -> unsigned {
        const auto& link =
            *static_cast<const MemberLink*>(SSL_CTX_get_ex_data(SSL_get_SSL_CTX(session), 0));
        for (const std::string& secret : link.secrets_) {
          const SharedKey shared = shared_key(secret, link.own_id_);
          if (shared.identity == identity) return give_key(shared, key, room);
        }
        return 0;
      });
  return context;
}

Result<HttpClient> MemberLink::client_for(const Member& member) const {
  HttpClient client{TRY(parse_endpoint("https://" + member.address))};
  const auto shared = std::make_shared<SharedKey>(shared_key(secrets_.front(), member.id));
  client.make_tls_session = [context = client_context_.get(), shared] {
    net::Owned<SSL> session(SSL_new(context));
    if (session) SSL_set_app_data(session.get(), shared.get());
    return session;
  };
  return client;
}

std::string MemberLink::tag_for(std::string_view text) const {
  return derived_from(secrets_.front(), "tag", text).hex();
}

// Digests are compared, so the time taken says nothing of a tag.
bool MemberLink::has_tag(std::string_view text, std::string_view tag) const {
  return std::ranges::any_of(secrets_, [&](const std::string& secret) {
    return digest_of(derived_from(secret, "tag", text).hex()) == digest_of(tag);
  });
}

}  // namespace policyc::gateway::cluster
