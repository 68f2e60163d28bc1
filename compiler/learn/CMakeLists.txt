policyc_library(learn USES tools proposal network)
