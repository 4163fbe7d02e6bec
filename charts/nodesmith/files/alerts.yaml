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
      - alert: NodesmithRolloutFailed
        expr: max by (pool) (nodesmith_pool_rollout_failed{namespace="NAMESPACE"}) > 0
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A change has failed on a node of pool {{ $labels.pool }}, so it was stopped or reverted. `nodesmith status` says why.
      - alert: NodesmithPolicyInvalid
        expr: max by (pool) (nodesmith_pool_policy_invalid{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Nothing rolls out to pool {{ $labels.pool }}, since its RolloutPolicy has a mistake. `nodesmith status` names it.
      - alert: NodesmithRolloutStalled
        expr: max by (pool) (nodesmith_pool_updating{namespace="NAMESPACE"} > nodesmith_pool_waiting_for_window{namespace="NAMESPACE"} and changes(nodesmith_pool_updated_nodes{namespace="NAMESPACE"}[30m]) == 0)
        for: 6h
        labels: {severity: warning}
        annotations:
          summary: No node of pool {{ $labels.pool }} has been updated for six hours. `nodesmith status` says what it waits for.
      - alert: NodesmithHostsDrifted
        expr: max by (kind, name) (nodesmith_object_failed_nodes{namespace="NAMESPACE"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: What {{ $labels.kind }} {{ $labels.name }} asks for has drifted or failed on some nodes. `nodesmith status` lists them.
      - alert: NodesmithLabelLossHeld
        expr: max(nodesmith_label_losses_held{namespace="NAMESPACE"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Many nodes would lose a label that pods select on, so they keep it for now. `nodesmith status` lists them.
