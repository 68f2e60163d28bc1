# One attempt from request to receipt, recovery after a crash, and `doctor`.
policyc_library(runner SMALL USES acceptance explainer_link mounts runner_link sandbox_linux steps)
policyc_unit_tests(runner_test runner)
