# `boundary = gvisor`: the job runs on gVisor's kernel, inside the same namespaces.
policyc_library(gvisor_boundary SMALL USES sandbox_linux)
