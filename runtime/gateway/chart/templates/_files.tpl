{{/*
The files that policygate reads, as a ConfigMap's content. JSON writes every number in full, and `quote` and base64
keep any text from being read as YAML.

The paths are absolute, because the kubelet replaces the folder that really holds these files when one changes.
*/}}
{{- define "policygate.files" -}}
{{- $policies := dict -}}
{{- range $name, $_ := .Values.bundles -}}
{{- $_ := set $policies $name (printf "/run/policygate/config/bundle-%s" $name) -}}
{{- end -}}
{{- $config := dict
  "format" 1
  "home" "/var/lib/policygate/home"
  "key" "/var/lib/policygate/home/gateway.key"
  "state" "/var/lib/policygate/home/gateway"
  "policies" $policies
  "callers" .Values.callers
  "reviewers" .Values.reviewers
  "tls" (dict "certificate" "/run/policygate/tls/tls.crt" "key" "/run/policygate/tls/tls.key")
  "cluster" (dict
    "database_file" "/run/policygate/database/url"
    "secret_file" "/run/policygate/members/secret"
    "port" .Values.members.port
    "lost_after" .Values.members.lost_after) -}}
{{- range $key, $value := .Values.gateway -}}
{{- $_ := set $config $key $value -}}
{{- end -}}
data:
  gateway.json: {{ include "policygate.literal" $config | quote }}
  trust.json: {{ include "policygate.literal" .Values.trust | quote }}
  host.json: {{ include "policygate.literal" .Values.host | quote }}
binaryData:
  {{- range $name, $text := .Values.bundles }}
  bundle-{{ $name }}: {{ b64enc $text | quote }}
  {{- end }}
{{- end -}}
