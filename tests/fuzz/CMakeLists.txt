# Each NAME_fuzzer.cpp is the program fuzz/NAME. Other builds can only compile them, for the linter.
add_library(fuzz_support OBJECT EXCLUDE_FROM_ALL fuzz.cpp)
target_link_libraries(fuzz_support PUBLIC format)
add_custom_target(fuzzers)

function(policyc_fuzzer name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${name}_fuzzer.cpp)
  target_link_libraries(${name}_fuzzer PRIVATE fuzz_support ${ARGN})
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer)
  set_target_properties(${name}_fuzzer PROPERTIES
    OUTPUT_NAME ${name} RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/fuzz)
  add_dependencies(fuzzers ${name}_fuzzer)
endfunction()

policyc_fuzzer(bundle)
policyc_fuzzer(envelope)
policyc_fuzzer(message broker)
policyc_fuzzer(pattern)
policyc_fuzzer(policy analysis backend check)
policyc_fuzzer(receipt evidence)
policyc_fuzzer(record evidence)
policyc_fuzzer(request)
policyc_fuzzer(schema schema)
policyc_fuzzer(url network)
