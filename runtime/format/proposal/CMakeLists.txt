policyc_library(proposal USES support format image_store)
