# The table of system calls, and what a seccomp filter does with a call.
policyc_library(syscalls USES base)
policyc_unit_tests(syscalls_test syscalls seccomp)
