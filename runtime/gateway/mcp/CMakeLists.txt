# The gateway as a Model Context Protocol server.
policyc_library(gateway_mcp USES gateway_core gateway_remote)
target_compile_definitions(gateway_mcp PRIVATE POLICYC_VERSION="${PROJECT_VERSION}")
