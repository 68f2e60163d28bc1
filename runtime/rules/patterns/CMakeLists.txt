# Which paths a pattern matches.
policyc_library(patterns USES base)
policyc_unit_tests(patterns_test patterns)
