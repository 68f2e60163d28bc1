# The reviewers' page.
policyc_library(gateway_console USES base)
foreach(kind html css js)
  file(READ console.${kind} console_${kind})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS console.${kind})
endforeach()
configure_file(console_parts.h.in ${CMAKE_CURRENT_BINARY_DIR}/generated/console_parts.h @ONLY)
target_include_directories(gateway_console SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
