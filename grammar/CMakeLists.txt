# Generates the lexer and parser of Policy.g4.

set(ANTLR_ROOT "" CACHE PATH "An ANTLR installation to use in place of the system's")
if(ANTLR_ROOT)
  set(only_there NO_DEFAULT_PATH PATHS ${ANTLR_ROOT}/bin ${ANTLR_ROOT}/include ${ANTLR_ROOT}/lib
                                       ${ANTLR_ROOT}/lib64)
endif()
if(DEFINED ANTLR_SEARCHED AND NOT ANTLR_SEARCHED STREQUAL ANTLR_ROOT)
  foreach(part TOOL INCLUDE RUNTIME)
    unset(ANTLR_${part} CACHE)
  endforeach()
endif()
set(ANTLR_SEARCHED "${ANTLR_ROOT}" CACHE INTERNAL "")

find_program(ANTLR_TOOL NAMES antlr4 ${only_there} REQUIRED)
find_path(ANTLR_INCLUDE NAMES antlr4-runtime.h ${only_there} PATH_SUFFIXES antlr4-runtime REQUIRED)
# Static, because loading the shared library would slow every start of policyc.
find_library(ANTLR_RUNTIME NAMES libantlr4-runtime.a libantlr4-runtime-static.a ${only_there} REQUIRED)

# Runtimes before 4.10 read the automata of any tool before 4.10, and have no Version.h. Later ones
# need a tool of their own version.
if(NOT ANTLR_CHECKED STREQUAL "${ANTLR_TOOL};${ANTLR_INCLUDE}")
  execute_process(COMMAND ${ANTLR_TOOL} OUTPUT_VARIABLE banner ERROR_VARIABLE banner)
  if(NOT banner MATCHES "Version 4\\.([0-9]+)")
    message(FATAL_ERROR "${ANTLR_TOOL} does not run as ANTLR 4. Is Java installed?\n${banner}")
  endif()
  set(tool "4.${CMAKE_MATCH_1}")
  if(tool VERSION_LESS 4.10)
    set(tool "older than 4.10")
  endif()
  set(runtime "older than 4.10")
  if(EXISTS ${ANTLR_INCLUDE}/Version.h)
    file(STRINGS ${ANTLR_INCLUDE}/Version.h minor REGEX "define ANTLRCPP_VERSION_MINOR")
    string(REGEX REPLACE ".* ([0-9]+).*" "4.\\1" runtime "${minor}")
  endif()
  if(NOT tool STREQUAL runtime)
    message(FATAL_ERROR
      "The ANTLR tool ${ANTLR_TOOL} (${tool}) does not match the runtime in ${ANTLR_INCLUDE} "
      "(${runtime}). Set ANTLR_ROOT to an installation that has both, or set ANTLR_TOOL, "
      "ANTLR_INCLUDE and ANTLR_RUNTIME.")
  endif()
  set(ANTLR_CHECKED "${ANTLR_TOOL};${ANTLR_INCLUDE}" CACHE INTERNAL "")
endif()

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
add_custom_command(
  OUTPUT ${generated}/PolicyLexer.cpp ${generated}/PolicyLexer.h
         ${generated}/PolicyParser.cpp ${generated}/PolicyParser.h
  COMMAND ${ANTLR_TOOL} -Dlanguage=Cpp -Werror -no-listener -package policyc::grammar
          -o ${generated} Policy.g4
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS Policy.g4
  VERBATIM)

add_library(grammar STATIC ${generated}/PolicyLexer.cpp ${generated}/PolicyParser.cpp)
# Older tools write u8"" literals, whose type changed in C++20.
set_target_properties(grammar PROPERTIES CXX_STANDARD 17)
target_include_directories(grammar SYSTEM PUBLIC ${ANTLR_INCLUDE} ${generated})
target_compile_definitions(grammar PUBLIC ANTLR4CPP_STATIC)
target_compile_options(grammar PRIVATE -w -ffunction-sections -fdata-sections)
target_link_libraries(grammar PUBLIC ${ANTLR_RUNTIME})
