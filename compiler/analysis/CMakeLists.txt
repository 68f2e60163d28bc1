policyc_library(analysis USES diagnostics model network syscall_analysis)
policyc_unit_tests(analysis_test analysis)
