apiVersion: v2
name: policygate
description: Gateways that run agents' jobs in sandboxes, under signed policies
type: application
version: 0.1.0
appVersion: "0.1.0"
# A pod's `sleep` hook and `appArmorProfile` need this version.
kubeVersion: ">=1.30.0-0"
