# What a policy's limits and devices mean to cgroups and to gVisor.
policyc_library(confinement USES format)
