policyc_library(proposal USES support format)
