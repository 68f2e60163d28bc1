find_library(SSL_LIBRARY libssl.a REQUIRED)
policyc_library(http USES network LIBRARIES ${SSL_LIBRARY} ${CRYPTO_LIBRARY})
