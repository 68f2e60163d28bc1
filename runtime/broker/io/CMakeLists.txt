find_library(SSL_LIBRARY libssl.a REQUIRED)
policyc_library(broker_io USES network LIBRARIES ${SSL_LIBRARY} ${CRYPTO_LIBRARY})
