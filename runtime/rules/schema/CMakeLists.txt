# Whether a JSON value conforms to a JSON Schema.
find_library(RE2_LIBRARY libre2.a REQUIRED)
policyc_library(schema USES base LIBRARIES ${RE2_LIBRARY})
policyc_unit_tests(schema_test schema)
