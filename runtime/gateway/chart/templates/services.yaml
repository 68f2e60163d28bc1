apiVersion: v1
kind: Service
metadata:
  {{- include "policygate.metadata" (list . "") | nindent 2 }}
  annotations: {{ include "policygate.literal" .Values.service.annotations }}
spec:
  type: {{ .Values.service.type }}
  selector:
    {{- include "policygate.selector" . | nindent 4 }}
  ports:
    - {name: https, port: {{ int .Values.service.port }}, targetPort: https}
---
# Gives each pod a name, ready or not, for monitoring. Members find each other through the database.
apiVersion: v1
kind: Service
metadata:
  {{- include "policygate.metadata" (list . "-pods") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "policygate.selector" . | nindent 4 }}
  ports:
    - {name: https, port: 8443, targetPort: https}
