policyc_library(model USES diagnostics format syscall_table)
policyc_unit_tests(model_test model)
