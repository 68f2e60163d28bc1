# The evidence log, the journals of running jobs, receipts and alerts.
policyc_library(evidence SMALL USES home layers packages)
policyc_unit_tests(evidence_test evidence)
