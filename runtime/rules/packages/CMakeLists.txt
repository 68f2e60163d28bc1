# Which packages a rule allows: their names, versions, advisories and lockfiles.
policyc_library(packages SMALL USES network)
policyc_unit_tests(packages_test packages)
