apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "policygate.metadata" (list . "") | nindent 2 }}
{{ include "policygate.files" . }}
