policyc_library(compare USES analysis check)
policyc_unit_tests(compare_test compare backend inspector)
