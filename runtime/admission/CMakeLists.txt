policyc_library(admission SMALL USES evidence sandbox image_store)
policyc_unit_tests(admission_test admission)
