find_library(UTF8PROC_LIBRARY libutf8proc.a REQUIRED)
policyc_library(inspector USES schema LIBRARIES ${UTF8PROC_LIBRARY})
policyc_static_program(policyc-inspector inspector)
set_target_properties(policyc-inspector PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
policyc_unit_tests(inspector_test inspector)
