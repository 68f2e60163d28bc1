# policyc-launcher: process 1 around a kernel that is not the host's, and process 1 inside it.
policyc_library(launcher SMALL USES guest)
policyc_static_program(policyc-launcher launcher)
set_target_properties(policyc-launcher PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
