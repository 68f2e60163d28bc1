# Which of the host's folders belong to the system or the kernel.
policyc_library(mounts SMALL USES base)
