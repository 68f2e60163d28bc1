# A job's network from the supervisor's side: running its broker, and the ledger of what that did.
policyc_library(supervisor_network SMALL USES supervisor secrets advisories broker_link)
policyc_unit_tests(supervisor_network_test supervisor_network)
