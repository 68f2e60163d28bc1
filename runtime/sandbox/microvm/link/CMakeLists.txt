# What the host and a guest tell each other, over one serial port.
policyc_library(microvm_link SMALL USES guest)
