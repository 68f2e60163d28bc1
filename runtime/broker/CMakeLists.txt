# policyc-broker, which judges and forwards one job's requests.
policyc_library(broker USES broker_link broker_dns broker_tls broker_http broker_masking
  broker_packages broker_websocket)
policyc_static_program(policyc-broker broker)
set_target_properties(policyc-broker PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/libexec/policyc)
policyc_unit_tests(broker_test broker)
