# What an `expect` line means.
policyc_library(postconditions USES base format)
policyc_unit_tests(postconditions_test postconditions)
