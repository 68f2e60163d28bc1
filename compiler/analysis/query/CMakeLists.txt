# What a policy does with one call, path or request.
policyc_library(query USES analysis backend packages)
