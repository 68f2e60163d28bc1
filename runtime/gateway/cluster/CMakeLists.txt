# What the members of a cluster keep in their database, and how they know and reach each other.
policyc_library(gateway_cluster USES gateway_database gateway_remote gateway_store evidence)
policyc_unit_tests(gateway_cluster_test gateway_cluster)
