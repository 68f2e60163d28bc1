# Keeps secrets out of the responses that a job sees.
policyc_library(broker_masking USES broker_http redaction)
policyc_unit_tests(broker_masking_test broker_masking)
