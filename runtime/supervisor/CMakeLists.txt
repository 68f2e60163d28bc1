# One sandbox's life: start, steps, watch, stop.
policyc_library(supervisor SMALL USES boundaries redaction)
