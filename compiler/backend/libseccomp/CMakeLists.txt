policyc_library(libseccomp_backend USES model LIBRARIES libseccomp.a)
