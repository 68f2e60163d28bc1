policyc_library(syntax USES diagnostics support LIBRARIES grammar)
