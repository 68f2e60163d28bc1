# What a policy's limits mean to cgroups.
policyc_library(confinement USES format)
