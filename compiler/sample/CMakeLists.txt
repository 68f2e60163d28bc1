# Runs one self-approved job through policyrun, for `learn` and `test`.
policyc_library(sample USES client driver request)
