policyc_library(profiles USES model syscall_analysis)
