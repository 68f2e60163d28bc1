# Runs the `test` blocks of policies, and reports on them.
policyc_library(testing USES live query repository sample snapshot)
