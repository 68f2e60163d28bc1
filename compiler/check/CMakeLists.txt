policyc_library(check USES syntax diagnostics model format network syscall_table scan schema
                      LIBRARIES standard_modules)
policyc_unit_tests(check_test check)
