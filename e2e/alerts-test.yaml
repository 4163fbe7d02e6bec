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
  - name: rollouts, policies and drift
    interval: 1m
    input_series:
      - {series: 'nodesmith_pool_updating{namespace="ops",pool="gpu"}', values: 1x430}
      - {series: 'nodesmith_pool_waiting_for_window{namespace="ops",pool="gpu"}', values: 0x430}
      - {series: 'nodesmith_pool_updated_nodes{namespace="ops",pool="gpu"}', values: 2x430}
      - {series: 'nodesmith_pool_updating{namespace="ops",pool="night"}', values: 1x430}
      - {series: 'nodesmith_pool_waiting_for_window{namespace="ops",pool="night"}', values: 1x430}
      - {series: 'nodesmith_pool_updated_nodes{namespace="ops",pool="night"}', values: 2x430}
      - {series: 'nodesmith_pool_updating{namespace="ops",pool="busy"}', values: 1x430}
      - {series: 'nodesmith_pool_waiting_for_window{namespace="ops",pool="busy"}', values: 0x430}
      - {series: 'nodesmith_pool_updated_nodes{namespace="ops",pool="busy"}', values: 0+1x430}
      - {series: 'nodesmith_pool_rollout_failed{namespace="ops",pool="gpu"}', values: 1x30}
      - {series: 'nodesmith_pool_policy_invalid{namespace="ops",pool="gpu"}', values: 1x30}
      - {series: 'nodesmith_object_failed_nodes{namespace="ops",kind="NodeTuning",name="t"}', values: 1x30}
      - {series: 'nodesmith_label_losses_held{namespace="ops"}', values: 1x30}
    alert_rule_test:
      - eval_time: 2m
        alertname: NodesmithRolloutFailed
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu}
            exp_annotations:
              summary: A change has failed on a node of pool gpu, so it was stopped or reverted. `nodesmith status` says why.
      - eval_time: 6m
        alertname: NodesmithPolicyInvalid
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu}
            exp_annotations:
              summary: Nothing rolls out to pool gpu, since its RolloutPolicy has a mistake. `nodesmith status` names it.
      - eval_time: 7h
        alertname: NodesmithRolloutStalled
        exp_alerts:
          - exp_labels: {severity: warning, pool: gpu}
            exp_annotations:
              summary: No node of pool gpu has been updated for six hours. `nodesmith status` says what it waits for.
      - eval_time: 16m
        alertname: NodesmithHostsDrifted
        exp_alerts:
          - exp_labels: {severity: warning, kind: NodeTuning, name: t}
            exp_annotations:
              summary: What NodeTuning t asks for has drifted or failed on some nodes. `nodesmith status` lists them.
      - eval_time: 6m
        alertname: NodesmithLabelLossHeld
        exp_alerts:
          - exp_labels: {severity: warning}
            exp_annotations:
              summary: Many nodes would lose a label that pods select on, so they keep it for now. `nodesmith status` lists them.
