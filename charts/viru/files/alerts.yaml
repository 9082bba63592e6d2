groups:
  - name: viru
    rules:
      - alert: ViruHasNoLeader
        expr: max by (namespace, service) (viru_leader) == 0 or absent(viru_leader)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No viru operator leads, so its workloads keep their size whatever their demand.
      - alert: ViruWritesFail
        expr: |
          sum by (service, resource) (rate(viru_writes_total{result="failed"}[10m]))
            > sum by (service, resource) (rate(viru_writes_total{result="done"}[10m]))
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most of viru's {{ $labels.resource }} writes fail. Its log says why.
      - alert: ViruPassesLag
        expr: histogram_quantile(0.9, sum by (service, le) (rate(viru_pass_lag_seconds_bucket[10m]))) > 5
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: viru's decisions are late. Check Prometheus and the operator's CPU, or add a shard.
      - alert: ViruPolicyNotReady
        expr: max by (namespace, policy) (viru_condition{type="Ready", reason!="Suspended"}) == 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.policy }} is not following demand. Its Ready condition says why."
      - alert: ViruCapacityShort
        expr: max by (namespace, policy, reason) (viru_condition{type="ScalingLimited", reason=~"AtMaximum|PodsNotReady"}) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.policy }} cannot get the capacity that it needs: {{ $labels.reason }}."
      - alert: ViruTargetsMissed
        expr: |
          max by (namespace, policy, reason) (viru_condition{type="TargetsMet"}) == 0
            unless on (namespace, policy) viru_condition{type="Learning"} == 1
        for: 6h
        labels: {severity: info}
        annotations:
          summary: "{{ $labels.namespace }}/{{ $labels.policy }} misses a target: {{ $labels.reason }}."
