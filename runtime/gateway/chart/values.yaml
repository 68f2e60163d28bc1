# The manual's kubernetes.md describes these. A key with an underscore goes to policygate as it is.

image:
  # Required: where you pushed the image that `./dev image` built.
  repository: ""
  # By default, the chart's appVersion. A digest overrides it.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# Required: each bundle's text, under the name that callers use for it: --set-file bundles.NAME=FILE
bundles: {}
# Required: as in gateway.json. Each has `token_sha256` and `policies`.
callers: {}
reviewers: {}
# The caller that may read /metrics if there are several tenants.
monitor: ""
trust:
  # Required: each has `public_key` and `roles`, and may have `revoked`.
  keys: {}
  revoked_bundles: []
# The content of host.json. Nobody should approve their own job on a shared gateway.
host:
  self_approval: false
# Further keys of gateway.json, such as `concurrency`.
gateway:
  drain_for: 30s

database:
  # Required, one of the two: a Secret that holds a libpq connection string or URL under `key`, or the URL itself.
  existingSecret: ""
  key: url
  url: ""
  # The server's CA, if it is not a public one: a Secret that holds it under `caKey`, or the PEM itself.
  caSecret: ""
  caKey: ca.crt
  ca: ""

tls:
  # A Secret with tls.crt and tls.key. Without it, a certificate is made at the first install and then kept.
  existingSecret: ""
  # Names that the generated certificate has besides the Service's own.
  extraNames: []

members:
  # A Secret with at least 32 characters under `secret`. Without it, one is made at the first install and then kept.
  existingSecret: ""
  port: 8444
  lost_after: 5min

replicas: 2
autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 10
  # Of resources.requests.cpu.
  cpuPercent: 70
disruptionBudget:
  enabled: true
  maxUnavailable: 1
# How long a pod may take to stop its jobs once `drain_for` is over. Keep it above the longest `grace` and 10 s.
stopSeconds: 90

service:
  type: ClusterIP
  port: 8443
  annotations: {}
# Use "[::]" if pods have IPv6 addresses.
listenAddress: 0.0.0.0
networkPolicy:
  enabled: true
  # Who may reach the API, as the peers of a NetworkPolicy. If it is empty, anyone may.
  callersFrom: []

storage:
  size: 20Gi
  # By default, the cluster's default class.
  className: ""

# With `privileged: false`, name a runtime class that gives the pod a writable cgroup.
privileged: true
runtimeClassName: ""

# Jobs count as part of the pod. There is no memory limit, since reaching it would kill the gateway with all its jobs.
resources:
  requests:
    cpu: "1"
    memory: 2Gi
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
podAnnotations: {}
# For the secrets that `host` names, and for callers' `folders`.
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
