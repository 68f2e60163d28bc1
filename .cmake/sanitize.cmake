# The instrumented builds of `./dev sanitize` and `./dev fuzz`. They need clang. ASan and TSan cannot
# share a program, so each has a build of its own.
option(POLICYC_SANITIZE "Build with ASan, UBSan and libFuzzer's coverage" OFF)
option(POLICYC_SANITIZE_THREADS "Build with TSan" OFF)

if(POLICYC_SANITIZE OR POLICYC_SANITIZE_THREADS)
  set(POLICYC_INSTRUMENTED ON)
  # Each program runs for seconds, so optimising would cost more time than it saves. GCC is the
  # judge of warnings.
  set(CMAKE_CXX_FLAGS_RELEASE "-O0 -gline-tables-only -w")
  # The objects are large, and the usual linker takes nine times as long over them.
  add_link_options(-fuse-ld=lld)
endif()

if(POLICYC_SANITIZE)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all")
  add_compile_options(-fsanitize-ignorelist=${CMAKE_CURRENT_LIST_DIR}/unchecked.txt
    -fsanitize=fuzzer-no-link -fsanitize-coverage-ignorelist=${CMAKE_CURRENT_LIST_DIR}/uncovered.txt)
elseif(POLICYC_SANITIZE_THREADS)
  string(APPEND CMAKE_CXX_FLAGS " -fsanitize=thread")
endif()

# The standard headers are parsed once for a whole instrumented build. The ordinary build does
# without, so that it still finds a missing #include.
function(policyc_share_headers target)
  if(NOT POLICYC_INSTRUMENTED)
    return()
  endif()
  if(NOT TARGET shared_headers)
    file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/shared_headers.cpp CONTENT "")
    add_library(shared_headers OBJECT ${PROJECT_BINARY_DIR}/shared_headers.cpp)
    target_link_libraries(shared_headers PRIVATE policyc_options)
    target_precompile_headers(shared_headers PRIVATE <algorithm> <array> <charconv> <chrono> <expected>
      <functional> <map> <memory> <optional> <ranges> <set> <span> <string> <variant> <vector> <fmt/core.h>)
  endif()
  target_precompile_headers(${target} REUSE_FROM shared_headers)
endfunction()
