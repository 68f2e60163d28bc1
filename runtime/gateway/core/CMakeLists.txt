policyc_library(gateway_core USES admission proposal)
