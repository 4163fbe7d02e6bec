{{- $reader := .Values.reader | default dict }}
{{- if ne (toString $reader.create) "false" }}
{{- $this := dict "root" . "program" "reader" }}
# What `nodesmith plan`, `explain`, `status`, `verify`, `compat` and `rollout history` read.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, namespaces], verbs: [list]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures, nodefeaturerules], verbs: [list]}
  - {apiGroups: [nfd.openshift.io], resources: [nodefeaturerules], verbs: [list]}
  - apiGroups: [nodesmith.io]
    resources: [hostconfigs, hostreports, nodeconfigs, nodestates, nodetunings, performanceprofiles, rolloutpolicies, sharedfeatures]
    verbs: [list]
  - {apiGroups: [nodesmith.io], resources: [cpupins, poolrevisions, poolrollouts, revisionsources, sealedfilesets], verbs: [list]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [kubeletconfigs, machineconfigpools, machineconfigs], verbs: [list]}
  # To see which pods a change would evict or leave without a node.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list]}
  # To see how the operator is set up, who leads, and which release manages hosts.
  - {apiGroups: [apps], resources: [daemonsets, deployments], verbs: [list]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [{{ include "nodesmith.name" . }}-operator], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [list]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [list]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [machineconfigpools.machineconfiguration.openshift.io]
    verbs: [get]
  # To see whether OpenShift's operators carry out the changes.
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], resourceNames: [machine-config], verbs: [list]}
  - {apiGroups: [config.openshift.io], resources: [nodes], resourceNames: [cluster], verbs: [get]}
  - {apiGroups: [operator.openshift.io], resources: [kubecontrollermanagers, kubeapiservers], resourceNames: [cluster], verbs: [get]}
{{- with $reader.subjects }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ include "nodesmith.name" $ }}-reader}
subjects:
  {{- range . }}
  {{- if eq .kind "ServiceAccount" }}
  - {{ merge dict . (dict "namespace" $.Release.Namespace) | toJson }}
  {{- else }}
  - {{ merge dict . (dict "apiGroup" "rbac.authorization.k8s.io") | toJson }}
  {{- end }}
  {{- end }}
{{- end }}
{{- end }}
