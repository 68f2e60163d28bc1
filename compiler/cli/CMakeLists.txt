# policyc: one file for each subcommand.
policyc_library(policyc_commands USES client driver gateway_remote home images learn lsp query repository request
                                     review testing)

add_executable(policyc main.cpp)
target_link_libraries(policyc PRIVATE policyc_commands)
# Each shared library slows every start. Only the C library and Z3 remain. These options would hide
# a sanitizer's allocator from Z3.
if(NOT POLICYC_INSTRUMENTED)
  target_link_options(policyc PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
endif()
