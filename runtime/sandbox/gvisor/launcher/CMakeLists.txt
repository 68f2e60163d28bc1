# policyc-launcher: process 1 around gVisor, and process 1 inside it.
policyc_library(launcher SMALL USES gvisor_boundary)
policyc_static_program(policyc-launcher launcher)
set_target_properties(policyc-launcher PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
