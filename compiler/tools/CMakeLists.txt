policyc_library(tools USES analysis backend check)
