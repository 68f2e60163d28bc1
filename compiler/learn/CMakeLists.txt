# Runs a sample job to find what its policy lacks.
policyc_library(learn USES extensions mounts network query sample)
