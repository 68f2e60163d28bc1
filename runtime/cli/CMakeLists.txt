# policyrun's command line.
policyc_library(policyrun_commands SMALL USES runner image_changes)
policyc_static_program(policyrun policyrun_commands)
target_link_options(policyrun PRIVATE -Wl,-z,pack-relative-relocs)
add_dependencies(policyrun policyc-launcher policyc-init policyc-agent)

# policyrun never sees policy text, so each helper's own policy is compiled with the build.
foreach(path inspector/inspector differ/differ explainer/explainer broker/broker
             sandbox/microvm/qemu sandbox/microvm/bridge/bridge)
  get_filename_component(helper ${path} NAME)
  set(policy ${PROJECT_SOURCE_DIR}/runtime/${path}.policy)
  set(bundle ${PROJECT_BINARY_DIR}/libexec/policyc/${helper}.json)
  add_custom_command(OUTPUT ${bundle} VERBATIM
    # It is started from a descriptor, so the warning that it has nothing to run is shown only on failure.
    COMMAND sh -c "said=$(\"$@\" 2>&1) || { echo \"$said\" >&2; exit 1; }" sh
            $<TARGET_FILE:policyc> emit ${policy} --target bundle -o ${bundle}
    DEPENDS policyc $<TARGET_NAME_IF_EXISTS:policyc-${helper}> ${policy})
  add_custom_target(${helper}_bundle ALL DEPENDS ${bundle})
endforeach()
