# A policy's whole meaning as stable text, and back again.
policyc_library(snapshot USES analysis check review)
