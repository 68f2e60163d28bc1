# What a `policyrun prepare` and the gateway that started it tell each other.
policyc_library(runner_link USES base)
