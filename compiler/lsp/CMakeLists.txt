policyc_library(lsp USES tools)
