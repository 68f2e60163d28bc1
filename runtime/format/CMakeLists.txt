find_library(SODIUM_LIBRARY libsodium.a REQUIRED)
find_library(CRYPTO_LIBRARY libcrypto.a REQUIRED)
policyc_library(format USES support LIBRARIES ${SODIUM_LIBRARY} ${CRYPTO_LIBRARY})
# These only describe fields, and the work is done in json_*.cpp.
set_source_files_properties(broker_link.cpp bundle.cpp envelope.cpp inspection.cpp receipt.cpp request.cpp
  PROPERTIES COMPILE_OPTIONS -Os)
policyc_unit_tests(format_test format)
