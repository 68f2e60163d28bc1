# The runners that wait with a prepared sandbox, for each policy on offer.
policyc_library(gateway_pool USES client)
