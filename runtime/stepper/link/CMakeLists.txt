# What the host and a session's stepper tell each other.
policyc_library(stepper_link USES base)
