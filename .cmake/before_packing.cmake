# CPack runs this on the staged files of each package.
set(share ${CPACK_TEMPORARY_DIRECTORY}${CPACK_PACKAGING_INSTALL_PREFIX}/share)

file(STRINGS ${share}/doc/policyc/third-party/README missing REGEX "no notice found")
if(missing)
  list(JOIN missing "\n  " missing)
  message(FATAL_ERROR "A package must carry the notices of the libraries in it:\n  ${missing}")
endif()

# Debian's zsh reads site-functions only beneath /usr/local.
if(CPACK_GENERATOR STREQUAL "DEB")
  file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
endif()

# Whatever the builder's umask, every user must be able to run the result.
execute_process(COMMAND chmod -R go+rX,go-w ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
