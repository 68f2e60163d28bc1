# Certificates: those that the broker shows to a job, and those that it trusts in servers.
policyc_library(broker_tls USES net)
