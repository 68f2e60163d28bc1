# policyc-init: process 1 behind `boundary = process`.
policyc_library(init SMALL USES process_boundary)
policyc_static_program(policyc-init init)
target_link_options(policyc-init PRIVATE -Wl,-z,pack-relative-relocs)
set_target_properties(policyc-init PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
