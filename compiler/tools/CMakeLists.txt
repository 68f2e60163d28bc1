policyc_library(tools USES analysis backend check compare libseccomp_backend profiles prove)
