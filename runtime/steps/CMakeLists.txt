# A session's steps on the host: admitting each, following it, and keeping their account.
policyc_library(steps SMALL USES admission stepper_link steps_link supervisor)
