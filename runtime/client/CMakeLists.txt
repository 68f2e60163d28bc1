# Driving `policyrun` from another process.
policyc_library(client USES format)
policyc_unit_tests(client_test client)
