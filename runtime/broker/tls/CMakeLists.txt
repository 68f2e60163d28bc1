policyc_library(broker_tls USES http LIBRARIES ${SSL_LIBRARY} ${CRYPTO_LIBRARY})
