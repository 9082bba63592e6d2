# Size each pod's CPU and memory in place, from cAdvisor's metrics. Needs rbac.resize in the chart.
apiVersion: viru.dev/v1alpha1
kind: AllocationPolicy
metadata: {name: search}
spec:
  targetRef: {kind: Deployment, name: search}
  resources:
    containers:
    - name: app
      cpu: {min: 100m, max: 4}
      memory: {min: 128Mi, max: 8Gi}
  changes:
    target: {count: 6, per: 24h}
  shortfall: 1%
