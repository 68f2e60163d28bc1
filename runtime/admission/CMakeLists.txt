policyc_library(admission USES evidence sandbox)
policyc_unit_tests(admission_test admission)
