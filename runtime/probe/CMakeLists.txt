# policyc-probe, which tries paths and calls from inside a sandbox and changes nothing.
policyc_library(probe SMALL USES probe_link)
policyc_static_program(policyc-probe probe)
set_target_properties(policyc-probe PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
