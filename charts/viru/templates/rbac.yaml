apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "viru.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "viru.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "viru.name" . }}
  labels: {{- include "viru.labels" . | nindent 4 }}
rules:
  - apiGroups: [viru.dev]
    resources: [allocationpolicies]
    verbs: [get, list, watch]
  - apiGroups: [viru.dev]
    resources: [allocationpolicies/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To measure how long pods take to start.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  # For the ready count, which /scale does not give.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
  {{- range .Values.rbac.extraTargets }}
  - apiGroups: [{{ .apiGroup | quote }}]
    resources: [{{ printf "%s/scale" .resource | quote }}]
    verbs: [get, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ include "viru.name" . }}
  labels: {{- include "viru.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ include "viru.name" . }}
subjects:
  - kind: ServiceAccount
    name: {{ include "viru.name" . }}
    namespace: {{ .Release.Namespace | quote }}
