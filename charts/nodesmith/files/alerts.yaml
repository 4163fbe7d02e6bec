groups:
  - name: nodesmith
    rules:
      - alert: NodesmithNoLeader
        expr: absent(nodesmith_leader{namespace="NAMESPACE"} == 1)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so labels and rollouts stand still. Look at the operator's pods.
      - alert: NodesmithRuleInError
        expr: max(nodesmith_nodefeaturerules_in_error{namespace="NAMESPACE"}) > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A NodeFeatureRule cannot be evaluated, so its labels are withdrawn. `nodesmith status` names it.
      - alert: NodesmithPoolDegraded
        expr: max by (pool) (nodesmith_pool_degraded{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Pool {{ $labels.pool }} is degraded. `nodesmith status` says why.
      - alert: NodesmithDrainBlocked
        expr: max by (pool) (nodesmith_pool_drain_blocked{namespace="NAMESPACE"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A drain in pool {{ $labels.pool }} is blocked. `nodesmith status` names the pod and its budget.
      - alert: NodesmithObjectDegraded
        expr: max by (kind, name) (nodesmith_object_degraded{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: '{{ $labels.kind }} {{ $labels.name }} is held up, or fails on a node. `nodesmith status` says why.'
