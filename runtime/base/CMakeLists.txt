policyc_library(support)
target_compile_definitions(support PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
set_source_files_properties(command_line.cpp completion.cpp options.cpp PROPERTIES COMPILE_OPTIONS -Os)
policyc_unit_tests(support_test support)
