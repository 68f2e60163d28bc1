# The stages in order, ending in a ProvedBundle, and what may be read from disk.
policyc_library(driver USES analysis backend check describe libseccomp_backend probe_link profiles prove review snapshot)
policyc_unit_tests(driver_test driver)
