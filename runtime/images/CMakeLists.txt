policyc_library(image_changes USES image_store)
