# Copies approved files into a sandbox, and checks them as they pass.
policyc_library(staging SMALL USES admission sandbox)
policyc_unit_tests(staging_test staging)
