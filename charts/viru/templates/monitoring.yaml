{{- if .Values.monitoring.serviceMonitor }}
{{- range include "viru.shards" . | fromJsonArray }}
---
# One for each shard, so that the `service` label tells them apart.
apiVersion: v1
kind: Service
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "viru.labels" $ | nindent 4 }}
spec:
  clusterIP: None
  selector: {{- include "viru.selector" $ | nindent 4 }}
    app.kubernetes.io/component: {{ .component }}
  ports:
    - {name: http, port: 8081, targetPort: http}
{{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "viru.monitoringMetadata" . | nindent 2 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "viru.selector" . | nindent 6 }}
  endpoints:
    # `namespace` is the policy's, not the operator's.
    - {port: http, honorLabels: true}
{{- end }}
{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "viru.monitoringMetadata" . | nindent 2 }}
{{- /* A shard with no pod has no series, and the others' must not hide that. */}}
{{- $absent := list }}
{{- range include "viru.shards" . | fromJsonArray }}
{{- $absent = append $absent (printf "absent(viru_leader{service=%q})" .name) }}
{{- end }}
spec: {{- .Files.Get "files/alerts.yaml" | replace "absent(viru_leader)" (join " or " $absent) | trim | nindent 2 }}
{{- end }}
{{- if .Values.monitoring.dashboard }}
{{- $metadata := include "viru.monitoringMetadata" . | fromYaml }}
{{- $_ := set $metadata.labels "grafana_dashboard" ($metadata.labels.grafana_dashboard | default "1") }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- toYaml $metadata | nindent 2 }}
data:
  viru.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
