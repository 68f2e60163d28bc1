# May this request run? No sandbox is known here.
policyc_library(admission SMALL USES evidence images mounts)
policyc_unit_tests(admission_test admission)
