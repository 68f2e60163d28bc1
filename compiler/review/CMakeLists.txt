# Questions about two policies: the diff, ceilings, and their reports.
policyc_library(review USES packages analysis backend extensions postconditions)
policyc_unit_tests(review_test LONG review check inspector)
