# The interface to a sandbox, whatever its boundary.
policyc_library(sandbox SMALL USES format)
policyc_unit_tests(sandbox_test sandbox)
