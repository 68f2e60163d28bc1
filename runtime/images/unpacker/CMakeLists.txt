# The confined program that unpacks an image's archives, or an export of advisories.
# libarchive's zip reader refers to the last libraries.
foreach(name archive zstd z nettle lzma bz2)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND unpacker_libraries ${STATIC_${name}})
endforeach()
policyc_library(unpacker USES images packages sandbox_linux LIBRARIES ${unpacker_libraries})
policyc_static_program(policyc-unpacker unpacker)
set_target_properties(policyc-unpacker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
