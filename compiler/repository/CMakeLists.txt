# Reviews all the policies of a folder: against ceilings, an earlier revision, and signed acceptances.
policyc_library(repository USES driver review snapshot)
