{{/* What the container that provisions the home shares with the one that serves. */}}
{{- define "policygate.container" -}}
{{- with .Values.image -}}
image: {{ printf "%s%s" .repository (ternary (printf "@%s" .digest) (printf ":%s" (.tag | default $.Chart.AppVersion)) (ne .digest "")) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
terminationMessagePolicy: FallbackToLogsOnError
resources: {{ include "policygate.literal" .Values.resources }}
env:
  - {name: POLICYGATE_CONFIG, value: /run/policygate/config/gateway.json}
  - {name: POLICYC_HOME, value: /var/lib/policygate/home}
  - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
  - name: PGSSLROOTCERT
    {{- if or .Values.database.ca .Values.database.caSecret }}
    value: /run/policygate/database/ca.crt
    {{- else }}
    value: /etc/ssl/certs/ca-certificates.crt
    {{- end }}
  {{- range .Values.extraEnv }}
  - {{ include "policygate.literal" . }}
  {{- end }}
volumeMounts:
  - {name: home, mountPath: /var/lib/policygate}
  - {name: tmp, mountPath: /tmp}
  {{- range list "config" "tls" "database" "members" }}
  - {name: {{ . }}, mountPath: /run/policygate/{{ . }}, readOnly: true}
  {{- end }}
  {{- range .Values.extraVolumeMounts }}
  - {{ include "policygate.literal" . }}
  {{- end }}
{{- end -}}

{{/* A duration of gateway.json, in whole seconds. */}}
{{- define "policygate.seconds" -}}
{{- $milliseconds := get (dict "ms" 1 "s" 1000 "min" 60000 "h" 3600000 "d" 86400000) (regexFind "[a-z]+" .) -}}
{{- div (add (mul (atoi (regexFind "[0-9]+" .)) $milliseconds) 999) 1000 -}}
{{- end -}}
