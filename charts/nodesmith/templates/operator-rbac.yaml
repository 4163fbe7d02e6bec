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
  {{- /* The operator reads keys in any case, and null as not given. */}}
  {{- if regexMatch `(?i)"maxLabelLoss":[^n]` (toJson .Values.operator.config) }}
  # To see which labels pods select on.
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  {{- end }}
  {{- if .Values.operator.matchPodLabels }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  {{- end }}
  {{- if .Values.applier.enabled }}
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  {{- end }}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [list, watch, delete]}
  - {apiGroups: [nodesmith.io], resources: [sharedfeatures], verbs: [list, watch, delete]}
  - {apiGroups: [nfd.openshift.io], resources: [nodefeaturerules], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules, nodefeaturegroups], verbs: [list, watch]}
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeaturerules/status, nodefeaturegroups/status], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [hostconfigs, nodetunings, nodeconfigs, rolloutpolicies, performanceprofiles], verbs: [list, watch]}
  # For the two objects that are made of a PerformanceProfile.
  - {apiGroups: [nodesmith.io], resources: [nodetunings], verbs: [create, update, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [kubeletconfigs], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [kubeletconfigs/status, machineconfigs/status], verbs: [patch]}
  # For its finalizer.
  - {apiGroups: [nodesmith.io], resources: [nodeconfigs], resourceNames: [cluster], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [hostconfigs/status, nodetunings/status, nodeconfigs/status, rolloutpolicies/status, performanceprofiles/status], verbs: [patch]}
  - {apiGroups: [nodesmith.io], resources: [nodestates], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [nodesmith.io], resources: [poolrollouts], verbs: [list, watch, create, update]}
  - {apiGroups: [nodesmith.io], resources: [poolrevisions, revisionsources, sealedfilesets], verbs: [list, watch, create, delete]}
  - {apiGroups: [nodesmith.io], resources: [cpupins], verbs: [list, watch, create, update, delete]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigs], verbs: [list, watch, create, update, patch, delete]}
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
  # To hear when a kind that the cluster lacks is installed.
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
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
  # To wake an agent whose SharedFeature is missing, and to store the calls of older workers.
  - {apiGroups: [nfd.k8s-sigs.io], resources: [nodefeatures], verbs: [get, create, update, patch]}
  {{- if .Values.applier.enabled }}
  # For a HostConfig's contentFrom, and the copies by which a rotation can be undone.
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch, create, delete]}
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  # For a RolloutPolicy's hooks.
  - {apiGroups: [batch], resources: [cronjobs], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch, create]}
  {{- end }}
# To see whether the applier is installed.
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [nfd-master.nfd.kubernetes.io], verbs: [get, update]}
{{- with .Values.operator.kuredLock }}
{{- $kured := splitList "/" . }}
{{- $rule := dict "apiGroups" (list "apps") "resources" (list "daemonsets") "resourceNames" (list (last $kured)) "verbs" (list "get" "patch") }}
{{ include "nodesmith.roleElsewhere" (merge (dict "namespace" (first $kured) "purpose" "kured" "rule" $rule) $this) }}
{{- end }}
{{- if .Values.applier.enabled }}
{{- /* kubeadm writes the control plane's static pods from this ConfigMap. */}}
{{- $rule := dict "apiGroups" (list "") "resources" (list "configmaps") "resourceNames" (list "kubeadm-config") "verbs" (list "list" "watch" "update") }}
{{ include "nodesmith.roleElsewhere" (merge (dict "namespace" "kube-system" "purpose" "kubeadm" "rule" $rule) $this) }}
{{- end }}
