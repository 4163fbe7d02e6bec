{{- $this := dict "root" . "program" "operator" "roles" (list "ClusterRole" "Role") }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Watched only while restrictions.nodeFeatureNamespaceSelector is set.
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  {{- if .Values.operator.matchPodLabels }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.applier.enabled }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  {{- end }}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch, delete]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules, nodefeaturegroups], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules/status, nodefeaturegroups/status], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [nodetunings, nodeconfigs, rolloutpolicies], verbs: [list, watch]}
  # For its finalizer.
  - {apiGroups: [nodesmith.io], resources: [nodeconfigs], resourceNames: [cluster], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [nodetunings/status, nodeconfigs/status, rolloutpolicies/status], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [nodestates], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [list, watch, create, patch, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [list, watch]}
  {{- $pools := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "machineconfigpools.machineconfiguration.openshift.io" }}
  {{- $ownsPools := or (not $pools) (eq (dig "metadata" "labels" "app.kubernetes.io/part-of" "" $pools) "nodesmith") }}
  {{- $ownsPools = and $ownsPools (not (include "nodesmith.isOpenShiftWithoutLookup" .)) }}
  {{- if or $ownsPools .Values.applier.enabled }}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools/status], verbs: [patch]}
  {{- end }}
  {{- if $ownsPools }}
  # For the default pools, which are made only on nodesmith's own CRD.
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [create]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], resourceNames: [worker], verbs: [patch]}
  {{- else }}
  # To pause a pool while no window of its RolloutPolicy is open.
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [patch]}
  {{- end }}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [machineconfigpools.machineconfiguration.openshift.io]
    verbs: [get]
  # To see which release of this chart manages hosts.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], verbs: [list, watch]}
  - {apiGroups: [config.openshift.io], resources: [clusteroperators], resourceNames: [machine-config], verbs: [list, watch]}
  {{- if .Values.operator.manageOpenShiftNodeConfig }}
  - {apiGroups: [config.openshift.io], resources: [nodes], resourceNames: [cluster], verbs: [get, patch]}
  - {apiGroups: [operator.openshift.io], resources: [kubecontrollermanagers, kubeapiservers], resourceNames: [cluster], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
rules:
  # To see whether the applier is installed.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [get, update]}
{{- with .Values.operator.kuredLock }}
{{- $kured := splitList "/" . }}
{{- $metadata := merge (dict "namespace" (first $kured)) (include "nodesmith.clusterMetadata" $this | fromYaml) }}
{{- $_ := set $metadata "name" (printf "%s-kured" $metadata.name) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ last $kured | quote }}], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ (include "nodesmith.metadata" $this | fromYaml).name }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}
