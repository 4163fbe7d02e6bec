{{- if .Values.applier.enabled }}
{{- $this := dict "root" . "program" "steering" }}
# What `nodesmith reboot` and `rollout undo`, `retry`, `promote`, `pause`, `resume` and `skip` need. It is bound to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  # A request is an annotation. The admission policy keeps the spec for the operator.
  - {apiGroups: [nodesmith.io], resources: [poolrollouts], verbs: [get, list, patch]}
  # To find a node's pool.
  - {apiGroups: [""], resources: [nodes], verbs: [list]}
  - {apiGroups: [nodesmith.io], resources: [nodestates], verbs: [list]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [list]}
{{- end }}
