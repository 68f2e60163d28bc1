# What `cmake --install` and CPack put where. The programs find each other through bin/ and
# libexec/policyc/, so the layout beneath the prefix is fixed.

find_program(PYTHON python3 HINTS /usr/bin REQUIRED)
set(commands policyc policyrun policygate)
set(helpers policyc-agent policyc-bridge policyc-broker policyc-differ policyc-explainer policyc-init
            policyc-inspector policyc-launcher policyc-probe policyc-stepper policyc-unpacker)
set(share ${PROJECT_BINARY_DIR}/share)

# Adds to `linked` the static libraries of others that the targets link, however indirectly.
function(collect_static_libraries)
  foreach(item ${ARGN})
    if(item IN_LIST visited)
      continue()
    endif()
    list(APPEND visited ${item})
    if(TARGET ${item})
      get_property(used TARGET ${item} PROPERTY LINK_LIBRARIES)
      collect_static_libraries(${used})
    elseif(item MATCHES "\\.a$")
      list(APPEND linked ${item})
    endif()
  endforeach()
  return(PROPAGATE linked visited)
endfunction()
set(linked libc.a libstdc++.a libgcc.a)
collect_static_libraries(${commands} ${helpers})
set(header_only boost/version.hpp CLI/CLI.hpp fmt/core.h nlohmann/json.hpp)

add_custom_command(OUTPUT ${share}/doc/policyc/third-party/README VERBATIM
  COMMAND ${PYTHON} ${CMAKE_CURRENT_LIST_DIR}/notices.py ${share}/doc/policyc/third-party
          ${CMAKE_CXX_COMPILER} ${linked} ${header_only}
  DEPENDS ${CMAKE_CURRENT_LIST_DIR}/notices.py ${commands} ${helpers}
  COMMENT "Collecting the notices of linked libraries")
set(generated ${share}/doc/policyc/third-party/README)
foreach(command ${commands})
  add_custom_command(OUTPUT ${share}/man/man1/${command}.1.gz VERBATIM
    COMMAND ${PYTHON} ${CMAKE_CURRENT_LIST_DIR}/command_help.py $<TARGET_FILE:${command}> ${share}
    DEPENDS ${CMAKE_CURRENT_LIST_DIR}/command_help.py ${command}
    COMMENT "Writing the man page and completions of ${command}")
  list(APPEND generated ${share}/man/man1/${command}.1.gz)
endforeach()
add_custom_target(shared_files ALL DEPENDS ${generated})

install(TARGETS ${commands} DESTINATION bin)
install(TARGETS ${helpers} DESTINATION libexec/policyc)
install(FILES ${PROJECT_BINARY_DIR}/libexec/policyc/bridge.json
              ${PROJECT_BINARY_DIR}/libexec/policyc/broker.json
              ${PROJECT_BINARY_DIR}/libexec/policyc/cells.js
              ${PROJECT_BINARY_DIR}/libexec/policyc/cells.py
              ${PROJECT_BINARY_DIR}/libexec/policyc/differ.json
              ${PROJECT_BINARY_DIR}/libexec/policyc/explainer.json
              ${PROJECT_BINARY_DIR}/libexec/policyc/inspector.json
              ${PROJECT_BINARY_DIR}/libexec/policyc/qemu.json DESTINATION libexec/policyc)
install(FILES runtime/gateway/policygate.service DESTINATION lib/systemd/system)
install(DIRECTORY runtime/gateway/chart DESTINATION share/policyc)
install(DIRECTORY ${share}/ DESTINATION share)
install(DIRECTORY docs/ DESTINATION share/doc/policyc PATTERN __pycache__ EXCLUDE)
# Also outside share/doc, which small systems tell dpkg to leave out.
install(DIRECTORY docs/examples/csv-report DESTINATION share/policyc/examples
        PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "policyc packagers <packagers@policyc.invalid>"
    CACHE STRING "The Maintainer field of the .deb")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "policy compiler and sandbox for untrusted jobs")
set(CPACK_PACKAGE_DESCRIPTION
"policyc checks, proves and signs sandbox policies. policyrun runs a job only
as it was approved, and leaves a signed receipt. policygate lets agents
propose jobs.")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME policyc-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_LIST_DIR}/before_packing.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
# The example's job and the gateway's first policy run the host's Python.
set(CPACK_DEBIAN_PACKAGE_DEPENDS python3)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS ca-certificates)
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "runsc, qemu-system-x86, libpq5")
include(CPack)
