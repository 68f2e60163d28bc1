cmake_minimum_required(VERSION 3.25)
project(policyc VERSION 0.1.0 LANGUAGES CXX)

set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2")

# Most of a compiler's time goes into the same headers and templates for each file. So a folder is
# compiled as one file, and the private names of its files must differ.
option(CMAKE_UNITY_BUILD "Compile each folder as one file" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

include(.cmake/targets.cmake)

# Each folder of compiler/ and runtime/ is found by its CMakeLists.txt, and their order is free.
file(GLOB_RECURSE lists CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     compiler/CMakeLists.txt runtime/CMakeLists.txt)
list(TRANSFORM lists REPLACE "/CMakeLists.txt$" "" OUTPUT_VARIABLE source_folders)
foreach(folder grammar stdlib-policies ${source_folders} tests)
  add_subdirectory(${folder})
endforeach()
policyc_check_folders(${source_folders})

include(.cmake/install.cmake)
