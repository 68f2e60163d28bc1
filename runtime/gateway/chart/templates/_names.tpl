{{/* A pod's revision label is this name and 11 more characters, and may have 63. */}}
{{- define "policygate.name" -}}
{{- $name := ternary .Release.Name (printf "%s-policygate" .Release.Name) (contains "policygate" .Release.Name) -}}
{{- if gt (len $name) 52 -}}
{{- $name = printf "%s-%s" (trunc 43 $name) (sha256sum $name | trunc 8) -}}
{{- end -}}
{{- $name -}}
{{- end -}}

{{- define "policygate.selector" -}}
app.kubernetes.io/name: policygate
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end -}}

{{- define "policygate.labels" -}}
{{ include "policygate.selector" . }}
app.kubernetes.io/version: {{ quote .Chart.AppVersion }}
app.kubernetes.io/managed-by: {{ quote .Release.Service }}
{{- end -}}

{{/* Takes a list of the root context and the suffix of the object's name. */}}
{{- define "policygate.metadata" -}}
{{- $root := first . -}}
name: {{ include "policygate.name" $root }}{{ last . }}
namespace: {{ quote $root.Release.Namespace }}
labels:
  {{- include "policygate.labels" $root | nindent 2 }}
{{- end -}}
