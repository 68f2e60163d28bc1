# The confined program that unpacks an image's archives.
foreach(name archive zstd z)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND unpacker_libraries ${STATIC_${name}})
endforeach()
policyc_library(unpacker USES images sandbox_linux LIBRARIES ${unpacker_libraries})
policyc_static_program(policyc-unpacker unpacker)
set_target_properties(policyc-unpacker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
