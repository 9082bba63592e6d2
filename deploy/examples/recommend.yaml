# Runs beside another autoscaler, and only reports. Requests or connections may set the size.
apiVersion: viru.dev/v1alpha1
kind: AllocationPolicy
metadata:
  name: gateway
spec:
  mode: Recommend
  targetRef: {kind: Deployment, name: gateway}
  replicas:
    min: 3
    max: 200
    demand:
      - query: sum(rate(gateway_requests_total[2m]))
        capacityPerReplica: 1.5k
      - query: sum(gateway_open_connections)
        capacityPerReplica: 20k
  changes:
    target: {count: 12, per: 24h}
  interval: 30s
