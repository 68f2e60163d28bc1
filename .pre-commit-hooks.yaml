- id: policyc-check
  name: policyc check
  description: Checks the types, assertions and grants of policies.
  entry: policyc check
  language: system
  files: \.policy$
