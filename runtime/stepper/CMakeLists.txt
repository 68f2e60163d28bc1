# policyc-stepper, which carries out a session's steps from inside its sandbox.
policyc_library(stepper SMALL USES stepper_link)
policyc_static_program(policyc-stepper stepper)
set_target_properties(policyc-stepper PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
foreach(driver cells.py cells.js)
  configure_file(${driver} ${PROJECT_BINARY_DIR}/libexec/policyc/${driver} COPYONLY)
endforeach()
