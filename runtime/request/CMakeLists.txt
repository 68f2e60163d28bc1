find_library(ZLIB_STATIC_LIBRARY libz.a REQUIRED)
policyc_library(proposal USES support format image_store LIBRARIES ${ZLIB_STATIC_LIBRARY})
policyc_unit_tests(proposal_test proposal)
