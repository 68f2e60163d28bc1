# Finding and masking secrets in bytes.
policyc_library(redaction USES base)
policyc_unit_tests(redaction_test redaction inspector_link)
