# Filter bytes against the Policy. It shares no code with backend/.
policyc_library(prove USES model LIBRARIES z3)
policyc_unit_tests(prove_test LONG prove backend check libseccomp_backend)
