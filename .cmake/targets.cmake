# How a folder becomes a target.

include(${CMAKE_CURRENT_LIST_DIR}/sanitize.cmake)

# An instrumented build has a precompiled header, which ccache cannot keep, and which fits only
# programs and libraries that are compiled alike. Clang's own default suits both.
if(NOT POLICYC_INSTRUMENTED)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env
        CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 CCACHE_DEPEND=1 ${CCACHE})
  endif()
endif()

add_library(policyc_options INTERFACE)
target_include_directories(policyc_options INTERFACE ${PROJECT_SOURCE_DIR})
# A designated initialiser may leave members at their defaults. GCC takes a file that is compiled
# with others for a header, and would warn of its private types.
target_compile_options(policyc_options INTERFACE
  -Wall -Wextra -Wconversion -Werror -Wno-missing-field-initializers -Wno-subobject-linkage
  -fstack-protector-strong -ffunction-sections -fdata-sections)
target_compile_definitions(policyc_options INTERFACE _GLIBCXX_ASSERTIONS)
target_link_options(policyc_options INTERFACE -Wl,--gc-sections -Wl,-z,relro,-z,now)

# policyc_library(NAME [SMALL] [USES our targets…] [LIBRARIES others…]): every .cpp here but main.cpp.
# SMALL is for code that runs once per job, where paging it in costs more than running it.
# Building it fails if the folder includes a header of a folder that it does not use.
function(policyc_library name)
  cmake_parse_arguments(ARG "SMALL" "" "USES;LIBRARIES" ${ARGN})
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC policyc_options ${ARG_USES} PRIVATE ${ARG_LIBRARIES})
  policyc_share_headers(${name})
  if(ARG_SMALL AND NOT POLICYC_INSTRUMENTED)
    target_compile_options(${name} PRIVATE -Os)
  endif()

  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  set_target_properties(${name} PROPERTIES POLICYC_FOLDER ${folder} POLICYC_USES "${ARG_USES}")
  set_property(GLOBAL APPEND PROPERTY POLICYC_LIBRARIES ${name})
  add_custom_command(TARGET ${name} PRE_LINK VERBATIM COMMAND ${CMAKE_COMMAND}
    -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR} -DVISIBLE=$<TARGET_PROPERTY:${name},POLICYC_VISIBLE>
    -P ${PROJECT_SOURCE_DIR}/.cmake/check_includes.cmake)
endfunction()

# The same as SMALL, for some of a library's files.
function(policyc_small_sources)
  if(NOT POLICYC_INSTRUMENTED)
    set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -Os)
  endif()
endfunction()

# Notes the folders whose headers a library may include: its own, and those of all that it uses,
# however indirectly. Fails if that leads back to the library.
function(policyc_find_visible_folders library)
  get_property(visible TARGET ${library} PROPERTY POLICYC_FOLDER)
  get_property(pending TARGET ${library} PROPERTY POLICYC_USES)
  set(seen "")
  while(pending)
    list(POP_FRONT pending used)
    if(used STREQUAL library)
      message(SEND_ERROR "${library} is in a cycle: it uses a target that uses it")
    elseif(NOT TARGET ${used})
      message(SEND_ERROR "${library} depends on ${used}, which is not a target")
    elseif(NOT used IN_LIST seen)
      get_property(folder TARGET ${used} PROPERTY POLICYC_FOLDER)
      get_property(further TARGET ${used} PROPERTY POLICYC_USES)
      list(APPEND seen ${used})
      list(APPEND visible ${folder})
      list(APPEND pending ${further})
    endif()
  endwhile()
  list(JOIN visible "," visible)
  set_property(TARGET ${library} PROPERTY POLICYC_VISIBLE ${visible})
endfunction()

# policyc_check_folders(folders…): to be called once they have all been added.
function(policyc_check_folders)
  file(GLOB_RECURSE sources RELATIVE ${PROJECT_SOURCE_DIR}
       compiler/*.cpp compiler/*.h runtime/*.cpp runtime/*.h)
  list(TRANSFORM sources REPLACE "/[^/]*$" "" OUTPUT_VARIABLE folders)
  list(REMOVE_DUPLICATES folders)
  foreach(folder ${folders})
    set(targets "")
    if(folder IN_LIST ARGN)
      get_property(targets DIRECTORY ${folder} PROPERTY BUILDSYSTEM_TARGETS)
    endif()
    if(NOT targets)
      message(SEND_ERROR "${folder} has sources but no target; call policyc_library in its CMakeLists.txt")
    endif()
  endforeach()

  get_property(libraries GLOBAL PROPERTY POLICYC_LIBRARIES)
  foreach(library ${libraries})
    policyc_find_visible_folders(${library})
  endforeach()
endfunction()

# Static programs start fastest, and need nothing mounted. Sanitizers cannot link statically.
function(policyc_static_program name)
  add_executable(${name} main.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  if(NOT POLICYC_INSTRUMENTED)
    target_link_options(${name} PRIVATE -static-pie)
  endif()
endfunction()

# policyc_unit_tests(NAME [LONG] targets…): the tests in tests/unit/<this folder>, as the program NAME.
# LONG is for property tests that run for longer than it takes to optimise them.
function(policyc_unit_tests name)
  cmake_parse_arguments(ARG "LONG" "" "" ${ARGN})
  file(RELATIVE_PATH folder ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR})
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/unit/${folder}/*.cpp)
  if(NOT sources)
    return()
  endif()
  add_executable(${name} EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(${name} PRIVATE unit_test_support ${ARG_UNPARSED_ARGUMENTS})
  policyc_share_headers(${name})
  if(ARG_LONG AND NOT POLICYC_INSTRUMENTED)
    target_compile_options(${name} PRIVATE -O1)
  else()
    target_compile_options(${name} PRIVATE -O0)
  endif()
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/unit)
  add_dependencies(unit_tests ${name})
endfunction()
add_custom_target(unit_tests)
