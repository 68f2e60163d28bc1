# Puts a test's questions to a real sandbox.
policyc_library(live USES query sample)
