policyc_library(image_store USES support format)
