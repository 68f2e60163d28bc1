policyc_library(evidence USES format)
policyc_unit_tests(evidence_test evidence)
