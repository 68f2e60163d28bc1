{{- if not .Values.members.existingSecret }}
{{- /* A new secret would part the old pods from the new ones during an upgrade. */}}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-members" (include "policygate.name" .)) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "policygate.metadata" (list . "-members") | nindent 2 }}
data:
  secret: {{ dig "data" "secret" (randAlphaNum 48 | b64enc) $kept | quote }}
{{- end }}
