# The home's paths, settings, keys and trust, and the files that must never enter a job.
policyc_library(home SMALL USES format redaction)
policyc_unit_tests(home_test home)
