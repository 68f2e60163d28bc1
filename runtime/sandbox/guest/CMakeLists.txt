# What process 1 of any sandbox needs, and the messages between it and the host.
policyc_library(guest SMALL USES sandbox)
policyc_unit_tests(guest_test guest)
