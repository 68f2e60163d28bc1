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

include(.cmake/targets.cmake)

# In dependency order: a folder may use only the ones before it that its CMakeLists.txt names.
foreach(folder
    runtime/support runtime/format runtime/format/syscalls runtime/format/schema
    runtime/format/network runtime/format/scan runtime/format/images runtime/format/proposal
    compiler/diagnostics compiler/model grammar stdlib-policies compiler/syntax compiler/check
    compiler/analysis/syscalls compiler/analysis compiler/analysis/compare
    compiler/backend/seccomp compiler/backend/libseccomp compiler/backend compiler/prove
    compiler/tools/profiles compiler/tools compiler/tools/lsp compiler/tools/learn compiler/cli
    runtime/evidence runtime/sandbox runtime/admission runtime/inspector/types runtime/inspector
    runtime/http runtime/broker/tls runtime/broker/http runtime/broker
    runtime/images runtime/unpacker
    runtime/supervisor runtime/cli
    runtime/gateway/core runtime/gateway/http runtime/gateway/mcp
    runtime/gateway/cli
    tests)
  add_subdirectory(${folder})
endforeach()

include(.cmake/install.cmake)
