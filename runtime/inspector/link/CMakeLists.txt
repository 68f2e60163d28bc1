# The task that the inspector is given, and the report that it gives back.
policyc_library(inspector_link SMALL USES format postconditions redaction)
