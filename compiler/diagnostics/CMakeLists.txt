# Errors as data, and as text, JSON and SARIF.
find_path(LLVM_HEADERS llvm/Support/Unicode.h PATHS /usr/lib/llvm-14/include REQUIRED)
find_library(LLVM_SUPPORT libLLVMSupport.a PATHS /usr/lib/llvm-14/lib REQUIRED)

policyc_library(diagnostics USES base LIBRARIES ${LLVM_SUPPORT})
target_include_directories(diagnostics SYSTEM PRIVATE ${LLVM_HEADERS})
policyc_unit_tests(diagnostics_test diagnostics)
