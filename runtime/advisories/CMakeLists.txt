# The host's advisories about packages: importing them, and opening them for a job.
policyc_library(advisories SMALL USES image_changes packages)
