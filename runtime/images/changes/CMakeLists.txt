# Importing images into the store, and removing them.
policyc_library(image_changes SMALL USES images)
