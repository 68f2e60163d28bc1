{{/*
Any value, as one line that means exactly that value both in JSON and in YAML. `toJson` nearly gives that, but leaves
some characters unescaped that YAML refuses or takes for line breaks.
*/}}
{{- define "policygate.literal" -}}
{{- $text := toJson . -}}
{{- range regexFindAll `[\x7f-\x9f\x{feff}\x{fffe}\x{ffff}]` $text -1 | uniq -}}
{{- $text = replace . (quote . | trimAll `"` | replace `\x` `\u00`) $text -}}
{{- end -}}
{{- $text -}}
{{- end -}}
