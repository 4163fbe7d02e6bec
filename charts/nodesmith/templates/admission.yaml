{{- $name := include "nodesmith.name" . }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
{{- $unbound := "the token names no node; use one that is bound to a pod or a Node" }}
{{- if .Values.agent.enabled }}
{{- $this := dict "root" . "program" "agent" }}
{{ include "nodesmith.policy" $this }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [nfd.k8s-sigs.io], apiVersions: ["*"], resources: [nodefeatures], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - {name: agent, expression: "request.userInfo.username == '{{ $user }}-agent'"}
  {{- include "nodesmith.tokenNode" . | nindent 2 }}
  validations:
    - {expression: "variables.node != ''", message: {{ $unbound | quote }}, reason: Forbidden}
    - expression: >-
        request.operation == 'DELETE' ? oldObject.metadata.name == variables.node :
        object.metadata.name == variables.node &&
        object.metadata.?labels[?'nfd.node.kubernetes.io/node-name'].orValue('') == variables.node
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
  matchConditions:
    - {name: not-operator, expression: "request.userInfo.username != '{{ $user }}-operator'"}
  {{- include "nodesmith.tokenNode" . | nindent 2 }}
    - {name: isApplier, expression: "request.userInfo.username == '{{ $user }}-applier'"}
  validations:
    - expression: "request.kind.kind == 'HostReport' || request.operation == 'UPDATE' && object.spec == oldObject.spec"
      message: only the operator writes a NodeState's spec; change the NodeTuning, MachineConfig or NodeConfig
      reason: Forbidden
    - {expression: "!variables.isApplier || variables.node != ''", message: {{ $unbound | quote }}, reason: Forbidden}
    - expression: "!variables.isApplier || object.metadata.name == variables.node"
      messageExpression: "'the applier on ' + variables.node + ' may write only the ' + request.kind.kind + ' of that node'"
      reason: Forbidden
{{- end }}
