policyc_library(support)
target_compile_definitions(support PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
# CLI11 is large and runs once.
set_source_files_properties(command_line.cpp PROPERTIES COMPILE_OPTIONS -Os)
policyc_unit_tests(support_test support)
