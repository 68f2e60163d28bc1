# The language server.
policyc_library(lsp USES driver)
