policyc_library(gateway_http USES gateway_core http)
