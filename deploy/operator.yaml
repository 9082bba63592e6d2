# Written by `make generate`. Do not edit.
apiVersion: v1
kind: Namespace
metadata:
  name: viru-system
---
# Source: viru/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: viru
  namespace: "viru-system"
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
---
# Source: viru/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: viru
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [viru.dev]
    resources: [allocationpolicies]
    verbs: [get, list, watch]
  - apiGroups: [viru.dev]
    resources: [allocationpolicies/status]
    verbs: [patch]
  - apiGroups: [viru.dev]
    resources: [allocationcheckpoints]
    verbs: [get, create, update]
  - apiGroups: [""]
    resources: [events]
    verbs: [create]
  # To measure how long pods take to start, and to follow their requests.
  - apiGroups: [""]
    resources: [pods]
    verbs: [list, watch]
  # To leave alone a workload that one of them scales.
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  # For the ready count and the rollout, which /scale does not give.
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [get, list, watch]
  - apiGroups: [apps]
    resources: [deployments/scale, statefulsets/scale]
    verbs: [get, patch]
---
# Source: viru/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: viru
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: viru
subjects:
  - kind: ServiceAccount
    name: viru
    namespace: "viru-system"
---
# Source: viru/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: viru-leases
  namespace: "viru-system"
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, update]
    resourceNames:
      - viru
---
# Source: viru/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: viru-leases
  namespace: "viru-system"
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: viru-leases
subjects:
  - kind: ServiceAccount
    name: viru
    namespace: "viru-system"

---
# Source: viru/templates/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: viru
  namespace: "viru-system"
  labels:
    app.kubernetes.io/name: viru
    app.kubernetes.io/instance: "viru"
    app.kubernetes.io/version: "0.2.0"
spec:
  replicas: 2
  # A new pod stands by before an old one hands over.
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels:
      app.kubernetes.io/name: viru
      app.kubernetes.io/instance: "viru"
      app.kubernetes.io/component: operator
  template:
    metadata:
      labels:
        app.kubernetes.io/name: viru
        app.kubernetes.io/instance: "viru"
        app.kubernetes.io/version: "0.2.0"
        app.kubernetes.io/component: operator
    spec:
      serviceAccountName: viru
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: operator
          image: "viru:0.2.0"
          imagePullPolicy: IfNotPresent
          command: [viru-operator]
          args:
            - "--prometheus-url=http://prometheus.monitoring:9090"
            - "--log-level=info"
            - --lease=viru-system/viru
            - --health-address=$(POD_IP)
          env:
            - name: POD_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.podIP
          ports:
            - name: http
              containerPort: 8081
          # Loading takes seconds of CPU, which is slow on a small share.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 384Mi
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
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: viru
              app.kubernetes.io/instance: "viru"
              app.kubernetes.io/component: operator
