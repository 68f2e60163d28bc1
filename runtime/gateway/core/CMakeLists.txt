# What a gateway does for its callers, whichever transport they came by.
policyc_library(gateway_core USES gateway_cluster gateway_pool gateway_remote gateway_store admission client request)
policyc_unit_tests(gateway_core_test gateway_core)
