policyc_library(evidence SMALL USES format)
policyc_unit_tests(evidence_test evidence)
