{{- if .Values.agent.enabled }}
{{- $this := dict "root" . "program" "agent" "roles" (list "ClusterRole" "Role") }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  # For the Node's UID, which the owner reference needs.
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
rules:
  # Where owner references are guarded, as on OpenShift, changing them takes the right to delete.
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [get, list, watch, create, update, delete]}
  {{- if .Values.agent.shareFeatures }}
  # No agent can change or delete what others refer to.
  - {apiGroups: [nodesmith.io], resources: [sharedfeatures], verbs: [get, create]}
  {{- end }}
  {{- if has "ds" .Values.agent.ownerRefs }}
  - {apiGroups: [""], resources: [pods], verbs: [get]}
  {{- end }}
{{- if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}
---
# OpenShift's default constraints forbid host paths.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
users: ["{{ include "nodesmith.user" $this }}"]
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: {{ .Values.agent.hostNetwork }}
allowHostPID: false
allowHostPorts: {{ .Values.agent.hostNetwork }}
allowPrivilegeEscalation: false
allowPrivilegedContainer: false
readOnlyRootFilesystem: true
requiredDropCapabilities: [ALL]
runAsUser: {type: MustRunAsNonRoot}
seLinuxContext: {type: MustRunAs}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seccompProfiles: [runtime/default]
{{- $types := list "configMap" "hostPath" "projected" }}
{{- range .Values.agent.extraVolumes }}
{{- $types = concat $types (keys (omit . "name")) }}
{{- end }}
volumes: [{{ uniq $types | sortAlpha | join ", " }}]
{{- end }}
{{- end }}
