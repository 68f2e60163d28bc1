# Judges a job that has ended: leaks, inspection, verifiers, verdicts, export and quarantine.
policyc_library(acceptance SMALL USES supervisor_network staging inspector_link postconditions)
