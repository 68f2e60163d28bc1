{{- if or .Values.database.url .Values.database.ca }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "policygate.metadata" (list . "-database") | nindent 2 }}
data:
  {{- with .Values.database.url }}
  url: {{ b64enc . | quote }}
  {{- end }}
  {{- with .Values.database.ca }}
  ca.crt: {{ b64enc . | quote }}
  {{- end }}
{{- end }}
