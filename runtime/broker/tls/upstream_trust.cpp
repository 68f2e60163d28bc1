#include "runtime/broker/tls/upstream_trust.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "runtime/rules/network/address.h"

namespace policyc::broker {
namespace {

std::string_view as_text(const unsigned char* bytes, std::size_t length) {
  return {reinterpret_cast<const char*>(bytes), length};
}

bool expect_host(SSL* session, const std::string& host) {
  if (const auto address = parse_address(host))
    return X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(session), to_string(*address).c_str()) == 1;
  SSL_set_hostflags(session,
                    X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
  return SSL_set1_host(session, host.c_str()) == 1 &&
         SSL_set_tlsext_host_name(session, host.c_str()) == 1;
}

}  // namespace

Result<> UpstreamTrust::prepare() {
  context_ = TRY(net::make_tls_context());
  SSL_CTX_set_verify(context_.get(), SSL_VERIFY_PEER, nullptr);
  SSL_CTX_set_cert_verify_callback(context_.get(), verify, this);
  // Every trusted certificate is an anchor, even if it is not a root.
  X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context_.get()), X509_V_FLAG_PARTIAL_CHAIN);

  const net::Owned<BIO> text(BIO_new_mem_buf(pem_.data(), static_cast<int>(pem_.size())));
  unsigned char* der = nullptr;
  long length = 0;
  while (text && PEM_bytes_read_bio(&der, &length, nullptr, PEM_STRING_X509, text.get(), nullptr,
                                    nullptr) == 1) {
    anchors_.push_back({std::string(as_text(der, static_cast<std::size_t>(length)))});
    OPENSSL_free(der);
  }
  ERR_clear_error();
  return {};
}

Result<net::Owned<SSL>> UpstreamTrust::new_session(const std::string& host) {
  if (!context_) TRY(prepare());
  net::Owned<SSL> session(SSL_new(context_.get()));
  if (!session || !expect_host(session.get(), host) ||
      SSL_set_alpn_protos(session.get(), net::as_bytes(net::only_protocol),
                          net::only_protocol.size()) != 0)
    return net::fail_openssl("cannot start TLS");
  SSL_set_connect_state(session.get());
  return session;
}

bool UpstreamTrust::load_those_holding(std::string_view bytes) {
  bool is_held = false;
  for (Anchor& anchor : anchors_) {
    if (!anchor.der.contains(bytes)) continue;
    is_held = true;
    if (std::exchange(anchor.is_loaded, true)) continue;
    const unsigned char* der = net::as_bytes(anchor.der);
    const net::Owned<X509> parsed(d2i_X509(nullptr, &der, static_cast<long>(anchor.der.size())));
    if (parsed) X509_STORE_add_cert(SSL_CTX_get_cert_store(context_.get()), parsed.get());
  }
  return is_held;
}

int UpstreamTrust::verify(X509_STORE_CTX* verification, void* trust) {
  auto& self = *static_cast<UpstreamTrust*>(trust);
  const STACK_OF(X509)* chain = X509_STORE_CTX_get0_untrusted(verification);
  bool has_candidate = false;
  for (int index = 0; index < sk_X509_num(chain); ++index) {
    const unsigned char* name = nullptr;
    std::size_t length = 0;
    if (X509_NAME_get0_der(X509_get_issuer_name(sk_X509_value(chain, index)), &name, &length) == 1)
      has_candidate = self.load_those_holding(as_text(name, length)) || has_candidate;
  }
  // Equal names may be encoded differently.
  if (!has_candidate) self.load_those_holding("");
  return X509_verify_cert(verification) == 1 ? 1 : 0;
}

}  // namespace policyc::broker
