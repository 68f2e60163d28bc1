# The messages between the supervisor and the broker.
policyc_library(broker_link SMALL USES format)
