# The protocol of E2B's SDKs, as one more transport over sessions.
find_library(ZLIB_STATIC_LIBRARY libz.a REQUIRED)
policyc_library(gateway_e2b USES gateway_core net LIBRARIES ${ZLIB_STATIC_LIBRARY})
policyc_unit_tests(gateway_e2b_test gateway_e2b)
