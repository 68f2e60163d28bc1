# Issuing a job's secrets, and revoking them.
policyc_library(secrets SMALL USES evidence)
policyc_unit_tests(secrets_test secrets)
