{{- if .Values.networkPolicy.enabled }}
# Connections out are left alone, since each job's policy says where that job may connect.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "policygate.metadata" (list . "") | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "policygate.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8443}]
      {{- with .Values.networkPolicy.callersFrom }}
      from: {{ include "policygate.literal" . }}
      {{- end }}
    - ports: [{port: {{ int .Values.members.port }}}]
      from:
        - podSelector:
            matchLabels:
              {{- include "policygate.selector" . | nindent 14 }}
{{- end }}
