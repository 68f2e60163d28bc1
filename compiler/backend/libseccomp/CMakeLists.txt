# Syscall rules to a filter, by libseccomp.
policyc_library(libseccomp_backend USES model LIBRARIES libseccomp.a)
