# policyc-agent: process 1 of a guest.
policyc_library(agent SMALL USES launcher microvm_link sandbox_linux)
policyc_static_program(policyc-agent agent)
set_target_properties(policyc-agent PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
