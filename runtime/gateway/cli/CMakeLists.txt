# policygate's command line.
policyc_library(policygate_commands USES gateway_core gateway_http gateway_mcp)
add_executable(policygate main.cpp)
target_link_libraries(policygate PRIVATE policygate_commands)
