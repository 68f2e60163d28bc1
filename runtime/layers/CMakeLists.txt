# The store of layers: what is in it, who may use each, and how they come and go.
policyc_library(layers SMALL USES image_changes)
