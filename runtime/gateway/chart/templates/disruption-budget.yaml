{{- if .Values.disruptionBudget.enabled }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "policygate.metadata" (list . "") | nindent 2 }}
spec:
  maxUnavailable: {{ include "policygate.literal" .Values.disruptionBudget.maxUnavailable }}
  # Otherwise a database outage, in which no pod is ready, would keep every node from being drained.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "policygate.selector" . | nindent 6 }}
{{- end }}
