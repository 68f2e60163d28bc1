# Freezing a proposal into a request; the one reader of input folders.
find_library(ZLIB_STATIC_LIBRARY libz.a REQUIRED)
policyc_library(request USES format home ignore layers patterns LIBRARIES ${ZLIB_STATIC_LIBRARY})
policyc_unit_tests(request_test request)
