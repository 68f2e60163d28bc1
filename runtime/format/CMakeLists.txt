find_library(SODIUM_LIBRARY libsodium.a REQUIRED)
find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)
policyc_library(format USES support LIBRARIES ${SODIUM_LIBRARY} ${CRYPTO_LIBRARY})
policyc_unit_tests(format_test format)
