{{- $url := required "set prometheus.url, such as http://prometheus.monitoring:9090" .Values.prometheus.url -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "viru.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "viru.labels" . | nindent 4 }}
spec:
  # There is no leader election, so two pods must not run at once.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels: {{- include "viru.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "viru.labels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "viru.name" . }}
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [viru-operator]
          args:
            - {{ printf "--prometheus-url=%s" $url | replace "$" "$$" | quote }}
            - --health-address=$(POD_IP)
            - --log-level={{ .Values.logLevel }}
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: health
              containerPort: 8081
          # The solver is compiled at start, which is slow on a small CPU share.
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
