# The least that a policy needs. It aims at 24 changes a day.
apiVersion: viru.dev/v1alpha1
kind: AllocationPolicy
metadata:
  name: web
spec:
  targetRef: {kind: Deployment, name: web}
  replicas:
    max: 40
    demand:
      - query: sum(rate(http_requests_total{job="web"}[2m]))
        capacityPerReplica: 50
