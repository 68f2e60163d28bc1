# One instrumented build serves the unit tests and the fuzzers. It needs clang.
option(POLICYC_SANITIZE "Build with ASan, UBSan and libFuzzer's coverage" OFF)

if(POLICYC_SANITIZE)
  # Relative, so that clones share ccache's results.
  file(RELATIVE_PATH uncovered ${PROJECT_BINARY_DIR} ${CMAKE_CURRENT_LIST_DIR}/uncovered.txt)
  # Each program runs for seconds, so optimising would cost more time than it saves. GCC is the
  # judge of warnings.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -gline-tables-only -w")
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all")
  add_compile_options(-fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=${uncovered})
endif()
