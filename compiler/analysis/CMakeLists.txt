# Questions about one policy: assertions, reasons and lints.
policyc_library(analysis USES model network patterns syscall_analysis)
policyc_unit_tests(analysis_test analysis)
