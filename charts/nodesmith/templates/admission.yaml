{{- /* The policies tell programs apart by their accounts, and a shared one would have the rights of both. */}}
{{- $programs := dict "operator" true "agent" .Values.agent.enabled "applier" .Values.applier.enabled "topology" (.Values.topologyUpdater | default dict).enable }}
{{- $owners := dict }}
{{- range $program, $enabled := $programs }}{{ if $enabled }}
{{- $account := include "nodesmith.accountName" (dict "root" $ "program" $program) }}
{{- with get $owners $account }}
{{- fail (printf "The %s and %s pods both use the service account %q. Give each program its own serviceAccount.name." . $program $account) }}
{{- end }}
{{- $_ := set $owners $account $program }}
{{- end }}{{ end }}
{{- $unbound := "the token names no node; use one that is bound to a pod or a Node" }}
{{- if .Values.agent.enabled }}
{{- $this := dict "root" . "program" "agent" }}
{{ include "nodesmith.policy" $this }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nfd.k8s-sigs.io], apiVersions: ["*"], resources: [nodefeatures], operations: [CREATE, UPDATE, DELETE]}
      - {apiGroups: [nodesmith.io], apiVersions: ["*"], resources: [sharedfeatures], operations: [CREATE]}
  matchConditions:
    - {name: agent, expression: "request.userInfo.username == '{{ include "nodesmith.user" $this }}'"}
  {{- include "nodesmith.tokenNode" . | nindent 2 }}
  validations:
    - {expression: "variables.node != ''", message: {{ $unbound | quote }}, reason: Forbidden}
    # An owner would take it away from other nodes, and a finalizer would keep a wrong one.
    - expression: "request.kind.kind != 'SharedFeature' || !has(object.metadata.ownerReferences) && !has(object.metadata.finalizers)"
      message: a SharedFeature may have neither owners nor finalizers
      reason: Forbidden
    - expression: >-
        request.kind.kind == 'SharedFeature' || (
        request.operation == 'DELETE' ? oldObject.metadata.name == variables.node :
        object.metadata.name == variables.node &&
        object.metadata.?labels[?'nfd.node.kubernetes.io/node-name'].orValue('') == variables.node)
      messageExpression: "'the agent on ' + variables.node + ' may write only the NodeFeature of that node'"
      reason: Forbidden
{{- end }}
{{- if .Values.applier.enabled }}
{{- $this := dict "root" . "program" "applier" }}
---
{{ include "nodesmith.policy" $this }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nodesmith.io], apiVersions: ["*"], resources: [nodestates, nodestates/status, hostreports], operations: [CREATE, UPDATE]}
      # Making one is left to RBAC, so that a backup can be restored.
      - {apiGroups: [nodesmith.io], apiVersions: ["*"], resources: [poolrollouts, poolrevisions, revisionsources, sealedfilesets, cpupins], operations: [UPDATE]}
  matchConditions:
    - {name: not-operator, expression: "request.userInfo.username != '{{ include "nodesmith.user" (dict "root" . "program" "operator") }}'"}
  {{- include "nodesmith.tokenNode" . | nindent 2 }}
    - {name: isApplier, expression: "request.userInfo.username == '{{ include "nodesmith.user" $this }}'"}
  validations:
    - expression: "request.kind.kind == 'HostReport' || request.operation == 'UPDATE' && object.spec == oldObject.spec"
      messageExpression: >-
        "only the operator writes a " + request.kind.kind + "'s spec; change the NodeTuning, MachineConfig or NodeConfig, or use nodesmith rollout"
      reason: Forbidden
    - {expression: "!variables.isApplier || variables.node != ''", message: {{ $unbound | quote }}, reason: Forbidden}
    - expression: "!variables.isApplier || object.metadata.name == variables.node"
      messageExpression: "'the applier on ' + variables.node + ' may write only the ' + request.kind.kind + ' of that node'"
      reason: Forbidden
{{- end }}
