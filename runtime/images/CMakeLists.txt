policyc_library(image_store USES support format)
policyc_unit_tests(image_store_test image_store)
