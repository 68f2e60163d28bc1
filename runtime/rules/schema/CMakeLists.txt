find_library(RE2_LIBRARY libre2.a REQUIRED)
policyc_library(schema USES format LIBRARIES ${RE2_LIBRARY})
policyc_unit_tests(schema_test schema)
