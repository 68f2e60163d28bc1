# Policy, the table of settings, and the plain evaluator that defines what syscall rules mean.
policyc_library(model USES diagnostics format packages syscalls)
policyc_unit_tests(model_test model)
