# Policy to bundle.
policyc_library(backend USES analysis model seccomp_backend)
