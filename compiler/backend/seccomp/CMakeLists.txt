# Syscall rules to a filter, by our own generator.
policyc_library(seccomp_backend USES model)
policyc_unit_tests(seccomp_backend_test LONG seccomp_backend)
