# Driving `policyrun` from another process.
policyc_library(client USES format runner_link steps_link)
policyc_unit_tests(client_test client)
