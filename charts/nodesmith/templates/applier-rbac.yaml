{{- if .Values.applier.enabled }}
{{- $this := dict "root" . "program" "applier" "roles" (list "ClusterRole") }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [nodesmith.io], resources: [nodestates], verbs: [get, list, watch]}
  - {apiGroups: [nodesmith.io], resources: [nodestates/status], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [hostreports], verbs: [list, watch, create, update]}
  # They are encrypted, and a NodeState has the key only for that node's own files.
  - {apiGroups: [nodesmith.io], resources: [sealedfilesets], verbs: [get]}
  # For the UID of its Node, which owns the HostReport.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  # The kubelet's running configuration. Not nodes/proxy, which would open every pod on every node.
  - {apiGroups: [""], resources: [nodes/configz], verbs: [get]}
  {{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
{{- end }}
