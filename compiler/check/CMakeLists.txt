# Syntax trees to a Policy: imports, names, types and merging.
policyc_library(check USES syntax diagnostics model network packages patterns scan schema
                      LIBRARIES standard_modules)
policyc_unit_tests(check_test check)
