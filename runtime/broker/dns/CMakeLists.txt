# Answers a job's DNS questions.
policyc_library(broker_dns USES net)
policyc_unit_tests(broker_dns_test broker_dns)
