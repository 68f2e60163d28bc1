#include "runtime/broker/tls/authority.h"

#include <openssl/pem.h>
#include <openssl/rand.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <vector>

#include "runtime/rules/network/address.h"
#include "runtime/rules/network/url.h"

namespace policyc::broker {
namespace {

constexpr std::size_t leaf_cache_limit = 64;
// Covers the job's start and stop, and a clock that is set meanwhile.
constexpr seconds margin{300};

struct Subject {
  const char* name;
  EVP_PKEY* key;
  std::vector<std::pair<int, std::string>> extensions;
};

bool add_extension(X509* certificate, X509* issuer, int kind, const std::string& value) {
  X509V3_CTX context{};
  X509V3_set_ctx(&context, issuer, certificate, nullptr, nullptr, 0);
  X509_EXTENSION* extension = X509V3_EXT_nconf_nid(nullptr, &context, kind, value.c_str());
  const bool is_added = extension != nullptr && X509_add_ext(certificate, extension, -1) == 1;
  X509_EXTENSION_free(extension);
  return is_added;
}

// Without an issuer it signs itself.
Result<net::Owned<X509>> issue(Subject subject, X509* issuer, EVP_PKEY* issuer_key,
                               Duration lifetime) {
  net::Owned<X509> owner(X509_new());
  X509* made = owner.get();
  if (issuer == nullptr) issuer = made;
  std::uint64_t serial = 0;
  bool is_good =
      made != nullptr && X509_set_version(made, X509_VERSION_3) == 1 &&
      RAND_bytes(reinterpret_cast<unsigned char*>(&serial), sizeof serial) == 1 &&
      ASN1_INTEGER_set_uint64(X509_get_serialNumber(made), serial | 1) == 1 &&
      X509_gmtime_adj(X509_getm_notBefore(made), -margin.count()) != nullptr &&
      X509_gmtime_adj(X509_getm_notAfter(made),
                      (std::chrono::floor<seconds>(lifetime) + margin).count()) != nullptr &&
      X509_NAME_add_entry_by_NID(X509_get_subject_name(made), NID_commonName, MBSTRING_ASC,
                                 net::as_bytes(subject.name), -1, -1, 0) == 1 &&
      X509_set_issuer_name(made, X509_get_subject_name(issuer)) == 1 &&
      X509_set_pubkey(made, subject.key) == 1;
  // Strict verifiers want both.
  subject.extensions.emplace_back(NID_subject_key_identifier, "hash");
  subject.extensions.emplace_back(NID_authority_key_identifier, "keyid:always");
  for (const auto& [kind, value] : subject.extensions)
    is_good = is_good && add_extension(made, issuer, kind, value);
  if (!is_good || X509_sign(made, issuer_key, EVP_sha256()) <= 0)
    return net::fail_openssl("cannot make a certificate");
  return owner;
}

Result<net::Owned<EVP_PKEY>> make_key() {
  net::Owned<EVP_PKEY> key(EVP_PKEY_Q_keygen(nullptr, nullptr, "EC", "P-256"));
  if (!key) return net::fail_openssl("cannot make a key");
  return key;
}

Result<std::string> pem_of(X509* certificate) {
  const net::Owned<BIO> memory(BIO_new(BIO_s_mem()));
  if (!memory || PEM_write_bio_X509(memory.get(), certificate) != 1)
    return net::fail_openssl("cannot write a certificate");
  char* text = nullptr;
  const long length = BIO_get_mem_data(memory.get(), &text);
  return std::string(text, static_cast<std::size_t>(length));
}

int choose_protocol(SSL* /*session*/, const unsigned char** chosen, unsigned char* chosen_length,
                    const unsigned char* offered, unsigned offered_length, void* /*unused*/) {
  constexpr std::string_view http_versions = "\x08http/1.1\x08http/1.0";
  const int outcome = SSL_select_next_proto(const_cast<unsigned char**>(chosen), chosen_length,
                                            net::as_bytes(http_versions), http_versions.size(),
                                            offered, offered_length);
  return outcome == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

Result<std::unique_ptr<Authority>> Authority::create(Duration lifetime) {
  std::unique_ptr<Authority> made(new Authority);
  made->lifetime_ = lifetime;
  made->context_ = TRY(net::make_tls_context());
  made->key_ = TRY(make_key());
  made->leaf_key_ = TRY(make_key());
  const Subject subject{"policyc job authority",
                        made->key_.get(),
                        {{NID_basic_constraints, "critical,CA:TRUE,pathlen:0"},
                         {NID_key_usage, "critical,keyCertSign,cRLSign"}}};
  made->certificate_ = TRY(issue(subject, nullptr, made->key_.get(), lifetime));
  made->pem_ = TRY(pem_of(made->certificate_.get()));
  SSL_CTX_set_mode(made->context_.get(), SSL_MODE_NO_AUTO_CHAIN);
  SSL_CTX_set_cert_cb(made->context_.get(), present_certificate, made.get());
  SSL_CTX_set_alpn_select_cb(made->context_.get(), choose_protocol, nullptr);
  return made;
}

Result<net::Owned<SSL>> Authority::new_session(const std::string& host) {
  net::Owned<SSL> session(SSL_new(context_.get()));
  if (!session || SSL_set_app_data(session.get(), const_cast<std::string*>(&host)) != 1)
    return net::fail_openssl("cannot start TLS");
  SSL_set_accept_state(session.get());
  return session;
}

int Authority::present_certificate(SSL* session, void* authority) {
  auto& self = *static_cast<Authority*>(authority);
  const char* asked = SSL_get_servername(session, TLSEXT_NAMETYPE_host_name);
  // Only a well-formed host may reach OpenSSL's syntax for extensions.
  const auto host =
      parse_host(asked != nullptr ? asked : *static_cast<std::string*>(SSL_get_app_data(session)));
  if (!host) return 0;
  const auto leaf = self.leaf_for(*host);
  return leaf ? SSL_use_cert_and_key(session, *leaf, self.leaf_key_.get(), nullptr, 1) : 0;
}

Result<X509*> Authority::leaf_for(const std::string& host) {
  if (const auto found = leaves_.find(host); found != leaves_.end()) return found->second.get();
  if (leaves_.size() >= leaf_cache_limit) leaves_.clear();
  const auto address = parse_address(host);
  const Subject subject{
      "policyc broker",
      leaf_key_.get(),
      {{NID_basic_constraints, "critical,CA:FALSE"},
       {NID_key_usage, "critical,digitalSignature"},
       {NID_ext_key_usage, "serverAuth"},
       {NID_subject_alt_name, address ? "IP:" + to_string(*address) : "DNS:" + host}}};
  auto leaf = TRY(issue(subject, certificate_.get(), key_.get(), lifetime_));
  return leaves_.emplace(host, std::move(leaf)).first->second.get();
}

}  // namespace policyc::broker
