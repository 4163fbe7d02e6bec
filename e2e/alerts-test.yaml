# For `promtool test rules`, beside the rules that the chart renders for the namespace `ops`.
rule_files: [alerts.yaml]
tests:
  - name: all is well, through a failover and a short block
    interval: 1m
    input_series:
      - {series: 'nodesmith_leader{namespace="ops",pod="a"}', values: 1x9 0x20}
      - {series: 'nodesmith_leader{namespace="ops",pod="b"}', values: 0x11 1x18}
      - {series: 'nodesmith_nodefeaturerules_in_error{namespace="ops"}', values: 0x30}
      - {series: 'nodesmith_pool_degraded{namespace="ops",pool="gpu"}', values: 0x30}
      - {series: 'nodesmith_pool_drain_blocked{namespace="ops",pool="gpu"}', values: 0x9 1x20}
    alert_rule_test:
      - {eval_time: 11m, alertname: NodesmithNoLeader}
      - {eval_time: 20m, alertname: NodesmithNoLeader}
      - {eval_time: 20m, alertname: NodesmithRuleInError}
      - {eval_time: 20m, alertname: NodesmithPoolDegraded}
      - {eval_time: 20m, alertname: NodesmithDrainBlocked}
  - name: the operator's pods are gone, and only another cluster's leads
    interval: 1m
    input_series:
      - {series: 'nodesmith_leader{namespace="other"}', values: 1x30}
    alert_rule_test:
      - eval_time: 6m
        alertname: NodesmithNoLeader
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: No operator leads, so labels and rollouts stand still. Look at the operator's pods.
  - name: lasting trouble
    interval: 1m
    input_series:
      - {series: 'nodesmith_nodefeaturerules_in_error{namespace="ops",pod="a"}', values: 2x30}
      - {series: 'nodesmith_nodefeaturerules_in_error{namespace="ops",pod="b"}', values: 0x30}
      - {series: 'nodesmith_pool_degraded{namespace="ops",pool="gpu"}', values: 1x30}
      - {series: 'nodesmith_pool_degraded{namespace="ops",pool="worker"}', values: 0x30}
      - {series: 'nodesmith_pool_drain_blocked{namespace="ops",pool="worker"}', values: 1x30}
      - {series: 'nodesmith_object_degraded{namespace="ops",kind="NodeTuning",name="t"}', values: 1x30}
      - {series: 'nodesmith_object_degraded{namespace="ops",kind="NodeConfig",name="cluster"}', values: 0x30}
    alert_rule_test:
      - eval_time: 11m
        alertname: NodesmithRuleInError
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: A NodeFeatureRule cannot be evaluated, so its labels are withdrawn. `nodesmith status` names it.
      - eval_time: 6m
        alertname: NodesmithPoolDegraded
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu}
            exp_annotations:
              summary: Pool gpu is degraded. `nodesmith status` says why.
      - eval_time: 16m
        alertname: NodesmithDrainBlocked
        exp_alerts:
          - exp_labels: {severity: warning, pool: worker}
            exp_annotations:
              summary: A drain in pool worker is blocked. `nodesmith status` names the pod and its budget.
      - eval_time: 6m
        alertname: NodesmithObjectDegraded
        exp_alerts:
          - exp_labels: {severity: warning, kind: NodeTuning, name: t}
            exp_annotations:
              summary: NodeTuning t is held up, or fails on a node. `nodesmith status` says why.
