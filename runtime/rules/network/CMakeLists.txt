policyc_library(network USES format)
policyc_unit_tests(network_test network)
