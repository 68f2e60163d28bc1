# Questions about one policy's syscall rules, and the solver that answers them.
policyc_library(syscall_analysis USES model LIBRARIES z3)
policyc_unit_tests(syscall_analysis_test syscall_analysis)
