# `boundary = microvm`: the job runs in a virtual machine, which runs inside the same namespaces.
policyc_library(microvm_boundary SMALL USES sandbox_linux microvm_link)
