policyc_library(policyrun_commands USES supervisor)
policyc_static_program(policyrun policyrun_commands)

# policyrun never sees policy text, so the inspector's own policy is compiled with the build.
set(inspector_policy ${PROJECT_SOURCE_DIR}/runtime/inspector/inspector.policy)
set(inspector_bundle ${PROJECT_BINARY_DIR}/libexec/policyc/inspector.json)
add_custom_command(OUTPUT ${inspector_bundle} VERBATIM
  # It is started from a descriptor, so the warning that it has nothing to run is shown only on failure.
  COMMAND sh -c "said=$(\"$@\" 2>&1) || { echo \"$said\" >&2; exit 1; }" sh
          $<TARGET_FILE:policyc> emit ${inspector_policy} --target bundle -o ${inspector_bundle}
  DEPENDS policyc policyc-inspector ${inspector_policy})
add_custom_target(inspector_bundle ALL DEPENDS ${inspector_bundle})
