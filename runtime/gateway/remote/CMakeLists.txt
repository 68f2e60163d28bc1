# A blocking HTTP client, for calling a gateway from another process and for a gateway's webhook.
policyc_library(gateway_remote USES net)
policyc_unit_tests(gateway_remote_test gateway_remote)
