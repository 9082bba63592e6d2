{{- define "viru.name" -}}
{{- ternary .Release.Name (printf "%s-viru" .Release.Name) (contains "viru" .Release.Name) | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{- define "viru.selector" -}}
app.kubernetes.io/name: viru
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "viru.labels" -}}
{{ include "viru.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end -}}
