# `boundary = process`: the job runs on the host's kernel.
policyc_library(process_boundary SMALL USES sandbox_linux)
