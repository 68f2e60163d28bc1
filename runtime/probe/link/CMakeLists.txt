# What `policyc test --live` and its probe tell each other, and the filter that it runs under.
policyc_library(probe_link USES base syscalls)
