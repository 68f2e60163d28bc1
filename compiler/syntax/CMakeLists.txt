# Text to syntax tree, and the formatter.
policyc_library(syntax USES base diagnostics LIBRARIES grammar)
