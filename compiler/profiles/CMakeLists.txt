# Importing and exporting the seccomp profiles of Docker, Podman and OCI.
policyc_library(profiles USES model syscall_analysis LIBRARIES libseccomp.a)
policyc_unit_tests(profiles_test LONG profiles check seccomp_backend libseccomp.a)
