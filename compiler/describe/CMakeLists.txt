# Bundles and requests for people, and the approval screen.
policyc_library(describe USES check confinement model)
