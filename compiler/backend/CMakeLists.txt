policyc_library(backend USES analysis format model seccomp_backend)
