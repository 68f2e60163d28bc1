# Results, files, processes, text, digests, JSON and command lines.
foreach(name sodium crypto utf8proc)
  find_library(STATIC_${name} lib${name}.a REQUIRED)
  list(APPEND base_libraries ${STATIC_${name}})
endforeach()
policyc_library(base LIBRARIES ${base_libraries})
target_compile_definitions(base PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
policyc_small_sources(command_line.cpp options.cpp)
policyc_unit_tests(base_test base postconditions)
