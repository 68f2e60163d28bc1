# What `policyrun` and the holder of a session tell each other.
policyc_library(steps_link USES format)
