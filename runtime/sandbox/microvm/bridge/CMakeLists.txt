# policyc-bridge, which serves a guest its files and carries its streams.
policyc_library(bridge SMALL USES microvm_link)
policyc_static_program(policyc-bridge bridge)
set_target_properties(policyc-bridge PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
