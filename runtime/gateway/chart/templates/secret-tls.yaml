{{- if not .Values.tls.existingSecret }}
{{- $name := include "policygate.name" . }}
{{- $service := printf "%s.%s" $name .Release.Namespace }}
{{- /* `localhost` is for kubectl port-forward. */}}
{{- $names := concat (list $name $service (printf "%s.svc" $service) (printf "%s.svc.cluster.local" $service) "localhost") .Values.tls.extraNames }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (printf "%s-tls" $name) }}
{{- $data := $kept.data }}
{{- /* Callers trust this certificate, so it is replaced only if its names change. The CA's key is not kept. */}}
{{- if ne (dig "metadata" "annotations" "policygate/names" "" $kept) (join "," $names) }}
{{- $authority := genCAWithKey "policygate CA" 3650 (genPrivateKey "ecdsa") }}
{{- $certificate := genSignedCertWithKey $name nil $names 3650 $authority (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $certificate.Cert) "tls.key" (b64enc $certificate.Key) }}
{{- end }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "policygate.metadata" (list . "-tls") | nindent 2 }}
  annotations:
    policygate/names: {{ join "," $names | quote }}
type: kubernetes.io/tls
data: {{ toJson $data }}
{{- end }}
