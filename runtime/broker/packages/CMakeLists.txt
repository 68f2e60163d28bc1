# The metadata of npm and PyPI as the broker reads and rewrites it, and its verdict on each release.
policyc_library(broker_packages USES packages net)
