# Rebalancing this cache is known to cost about as much as one replica idle for two hours.
apiVersion: viru.dev/v1alpha1
kind: AllocationPolicy
metadata:
  name: cache
spec:
  targetRef: {kind: StatefulSet, name: cache}
  replicas:
    min: 2
    max: 24
    demand:
      - query: sum(cache_working_set_bytes)
        capacityPerReplica: 6Gi
  changes:
    cost: 2h
  interval: 5m
