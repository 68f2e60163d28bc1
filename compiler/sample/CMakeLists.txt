# Runs one self-approved job through policyrun, for `learn` and `test`, and admits a test's files.
policyc_library(sample USES client driver request)
