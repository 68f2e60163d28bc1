# The gateway as HTTP and JSON.
policyc_library(gateway_http USES gateway_console gateway_core gateway_e2b gateway_mcp net)
policyc_unit_tests(gateway_http_test gateway_http)
