#include "runtime/net/openssl.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace policyc::net {

void OpenSslRelease::operator()(SSL* session) const { SSL_free(session); }
void OpenSslRelease::operator()(SSL_CTX* context) const { SSL_CTX_free(context); }
void OpenSslRelease::operator()(X509* certificate) const { X509_free(certificate); }
void OpenSslRelease::operator()(EVP_PKEY* key) const { EVP_PKEY_free(key); }
void OpenSslRelease::operator()(BIO* channel) const { BIO_free(channel); }

Result<Owned<SSL_CTX>> make_tls_context() {
  if (OPENSSL_init_ssl(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr) != 1)
    return fail_openssl("cannot start OpenSSL");
  Owned<SSL_CTX> context(SSL_CTX_new(TLS_method()));
  if (!context || SSL_CTX_set_min_proto_version(context.get(), TLS1_2_VERSION) != 1)
    return fail_openssl("cannot set up TLS");
  SSL_CTX_set_security_level(context.get(), 2);
  // Many peers close without a word. HTTP's framing shows whether a message is whole.
  SSL_CTX_set_options(context.get(),
                      SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET | SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context.get(), SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(context.get(), SSL_SESS_CACHE_OFF);
  SSL_CTX_set_num_tickets(context.get(), 0);
  SSL_CTX_set_read_ahead(context.get(), 1);
  return context;
}

Failure fail_openssl(std::string_view what) {
  const char* reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return fail("{}: {}", what, reason != nullptr ? reason : "the connection was closed");
}

}  // namespace policyc::net
