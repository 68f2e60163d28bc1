# The signed files: bundles, requests and receipts, their envelopes, and the keys that sign them.
find_library(SODIUM_LIBRARY libsodium.a REQUIRED)
policyc_library(format USES base patterns syscalls LIBRARIES ${SODIUM_LIBRARY})
# These only describe fields, and the work is done in base.
policyc_small_sources(bundle.cpp envelope.cpp receipt.cpp request.cpp)
policyc_unit_tests(format_test format)
