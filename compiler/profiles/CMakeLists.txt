policyc_library(profiles USES model syscall_analysis LIBRARIES libseccomp.a)
policyc_unit_tests(profiles_test profiles check seccomp_backend libseccomp.a)
