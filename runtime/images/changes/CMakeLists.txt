policyc_library(image_changes SMALL USES image_store)
