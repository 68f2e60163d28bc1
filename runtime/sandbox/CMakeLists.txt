policyc_library(sandbox USES format)
policyc_unit_tests(sandbox_test sandbox)
