# Which URLs, requests and addresses a network rule allows.
policyc_library(network USES format patterns)
policyc_unit_tests(network_test network)
