{{- /* What values.schema.json cannot say, or could say only obscurely. Every problem is reported at once. */ -}}
{{- $problems := list -}}
{{- with .Values -}}

{{- if not .image.repository -}}
{{- $problems = append $problems "image.repository is missing: name the image that `./dev image` built" -}}
{{- end -}}
{{- if not .bundles -}}
{{- $problems = append $problems "bundles is empty: add one with --set-file bundles.NAME=FILE" -}}
{{- end -}}
{{- range $name, $text := .bundles -}}
{{- if not (hasKey (fromJson $text) "payload") -}}
{{- $problems = append $problems (printf "bundles.%s is not a bundle's text: use --set-file bundles.%s=FILE" $name $name) -}}
{{- end -}}
{{- end -}}
{{- if not .trust.keys -}}
{{- $problems = append $problems "trust.keys is empty: add the key that signed the bundles, in the role publisher" -}}
{{- end -}}

{{- if not .callers -}}
{{- $problems = append $problems "callers is empty: add one with its token_sha256 and policies" -}}
{{- end -}}
{{- range $name, $caller := .callers -}}
{{- range $caller.policies -}}
{{- if not (hasKey $.Values.bundles .) -}}
{{- $problems = append $problems (printf "callers.%s.policies names %s, which is not one of bundles" $name .) -}}
{{- end -}}
{{- end -}}
{{- end -}}
{{- if and .monitor (not (hasKey .callers .monitor)) -}}
{{- $problems = append $problems (printf "monitor names %s, which is not one of callers" .monitor) -}}
{{- end -}}

{{- if eq (empty .database.url) (empty .database.existingSecret) -}}
{{- $problems = append $problems "give exactly one of database.existingSecret and database.url" -}}
{{- end -}}
{{- if and .database.ca .database.caSecret -}}
{{- $problems = append $problems "give only one of database.caSecret and database.ca" -}}
{{- end -}}

{{- if and (not .privileged) (not .runtimeClassName) -}}
{{- $problems = append $problems "privileged: false needs a runtimeClassName whose pods may write to their own cgroup" -}}
{{- end -}}
{{- if .autoscaling.enabled -}}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) -}}
{{- $problems = append $problems "autoscaling.minReplicas is above autoscaling.maxReplicas" -}}
{{- end -}}
{{- if not (or (dig "requests" "cpu" "" .resources) (dig "limits" "cpu" "" .resources)) -}}
{{- $problems = append $problems "autoscaling needs resources.requests.cpu" -}}
{{- end -}}
{{- end -}}

{{- end -}}
{{- if $problems -}}
{{- fail (printf "\n- %s" (join "\n- " $problems)) -}}
{{- end -}}
