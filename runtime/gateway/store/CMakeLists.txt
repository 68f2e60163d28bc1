# The gateway's state folder: each job's record and files, and every change of a job's state.
policyc_library(gateway_store USES home request)
policyc_unit_tests(gateway_store_test gateway_store)
