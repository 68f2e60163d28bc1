# The HTTP parser, TLS streams and event loop that the broker and the gateway share.
find_library(SSL_LIBRARY libssl.a REQUIRED)
find_library(BOOST_CONTEXT_LIBRARY libboost_context.a REQUIRED)
policyc_library(net USES network
  LIBRARIES ${SSL_LIBRARY} ${CRYPTO_LIBRARY} ${BOOST_CONTEXT_LIBRARY})
policyc_unit_tests(net_test net)
