{{- define "nodesmith.name" -}}
{{- ternary .Release.Name (printf "%s-nodesmith" .Release.Name) (contains "nodesmith" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{/* Takes the root and a CRD's name. Not empty if the CRD is absent or this release's. */}}
{{- define "nodesmith.mayInstallCRD" -}}
{{- $release := (first .).Release -}}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" (last .) -}}
{{- $owner := dig "metadata" "annotations" dict $found -}}
{{- if or (not $found) (and (eq (get $owner "meta.helm.sh/release-name") $release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $release.Namespace)) -}}
true
{{- end -}}
{{- end }}

{{/*
Not empty if the cluster is OpenShift and `lookup` finds nothing, as under `helm template` and Argo CD.
The group machineconfiguration.openshift.io proves nothing, since our own CRDs serve it too. Nor do
groups such as sriovnetwork.openshift.io, which add-ons bring to other clusters.
*/}}
{{- define "nodesmith.isOpenShiftWithoutLookup" -}}
{{- $signs := ` ((config|operator|security)\.openshift\.io|machineconfiguration\.openshift\.io/v1/ControllerConfig)[/ ]` -}}
{{- if regexMatch $signs (printf " %s " (join " " .Capabilities.APIVersions)) -}}
{{- if not (lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "cluster-admin") -}}
true
{{- end -}}
{{- end -}}
{{- end }}

{{/* Not empty if the MachineConfig CRDs are wanted. An unset value follows applier.enabled. */}}
{{- define "nodesmith.wantsMachineConfigAPI" -}}
{{- $install := .Values.machineConfigAPI.install -}}
{{- $wanted := kindIs "invalid" $install | ternary .Values.applier.enabled $install -}}
{{- if and $wanted (not (include "nodesmith.isOpenShiftWithoutLookup" .)) -}}
true
{{- end -}}
{{- end }}

{{/* These take a dict with the root as "root" and a program's name as "program". */}}

{{- define "nodesmith.selector" -}}
app.kubernetes.io/name: nodesmith
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
app.kubernetes.io/component: {{ .program }}
{{- end }}

{{- define "nodesmith.clusterMetadata" -}}
name: {{ include "nodesmith.name" .root }}-{{ .program }}
labels:
  {{- include "nodesmith.selector" . | nindent 2 }}
  app.kubernetes.io/version: {{ .root.Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .root.Release.Service }}
{{- with .annotations }}
annotations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "nodesmith.metadata" -}}
{{ include "nodesmith.clusterMetadata" . }}
namespace: {{ .root.Release.Namespace | quote }}
{{- end }}

{{/* A service account, bound to the roles of its own name and of the kinds in "roles". */}}
{{- define "nodesmith.account" -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "nodesmith.metadata" . | nindent 2 }}
{{- range .roles }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ . }}Binding
metadata:
  {{- include (eq . "Role" | ternary "nodesmith.metadata" "nodesmith.clusterMetadata") $ | nindent 2 }}
  {{- if and (eq $.program "operator") (include "nodesmith.labelsOnly" $.root) }}
  annotations: {nodesmith.io/labels-only: "true"}
  {{- end }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ . }}
  name: {{ include "nodesmith.name" $.root }}-{{ $.program }}
subjects:
  - kind: ServiceAccount
    name: {{ include "nodesmith.name" $.root }}-{{ $.program }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* A Role with one "rule" in another "namespace", named for its "purpose", and its binding. */}}
{{- define "nodesmith.roleElsewhere" -}}
{{- $metadata := merge (dict "namespace" .namespace) (include "nodesmith.clusterMetadata" . | fromYaml) }}
{{- $account := $metadata.name }}
{{- $_ := set $metadata "name" (printf "%s-%s" $metadata.name .purpose) -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules: [{{ toJson .rule }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $metadata.name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* An upgrade with --reuse-values may lack the key. */}}
{{- define "nodesmith.labelsOnly" -}}
{{- if eq (toString .Values.operator.manageHosts) "false" }}true{{ end }}
{{- end }}

{{/* The rest also take the program's values as "values". */}}

{{- define "nodesmith.podMetadata" -}}
labels:
  {{- merge (include "nodesmith.selector" . | fromYaml) .values.labels | toYaml | nindent 2 }}
annotations: {{ toJson .values.annotations }}
{{- end }}

{{- define "nodesmith.pod" -}}
serviceAccountName: {{ include "nodesmith.name" .root }}-{{ .program }}
enableServiceLinks: false
dnsPolicy: ClusterFirstWithHostNet
priorityClassName: {{ .values.priorityClassName | quote }}
imagePullSecrets: {{ toJson .root.Values.imagePullSecrets }}
nodeSelector: {{ toJson .values.nodeSelector }}
tolerations: {{ toJson (concat .values.tolerations (.moreTolerations | default list)) }}
{{- if .privileged }}
# The host's own sysctls, loopback and processes.
hostNetwork: true
hostIPC: true
hostPID: true
securityContext: {runAsUser: 0, runAsGroup: 0}
{{- else }}
hostNetwork: {{ .values.hostNetwork }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}
{{- end }}

{{- define "nodesmith.container" -}}
name: {{ .program }}
image: {{ printf "%s:%s" .root.Values.image.repository (.root.Values.image.tag | default .root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ .root.Values.image.pullPolicy }}
resources: {{ toJson .values.resources }}
securityContext:
  readOnlyRootFilesystem: true
  {{- if .privileged }}
  privileged: true
  {{- else }}
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  {{- end }}
env:
  - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
  - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
  - {name: POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}
  {{- with .root.Values.tracing.endpoint }}
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: {{ quote . }}}
  - {name: OTEL_TRACES_SAMPLER, value: parentbased_traceidratio}
  - {name: OTEL_TRACES_SAMPLER_ARG, value: {{ quote $.root.Values.tracing.samplingRatio }}}
  {{- end }}
  {{- range .values.extraEnvs }}
  - {{ toJson . }}
  {{- end }}
{{- end }}

{{- define "nodesmith.portsAndProbes" -}}
ports:
  - {name: metrics, containerPort: {{ .values.metricsPort }}}
  - {name: health, containerPort: {{ .values.healthPort }}}
livenessProbe:
  grpc: {port: {{ .values.healthPort }}}
  {{- toYaml .values.livenessProbe | nindent 2 }}
readinessProbe:
  grpc: {port: {{ .values.healthPort }}, service: readiness}
  {{- toYaml .values.readinessProbe | nindent 2 }}
{{- end }}

{{- define "nodesmith.args" -}}
- --metrics={{ .values.metricsPort }}
- --grpc-health={{ .values.healthPort }}
- --log-format={{ .root.Values.logFormat }}
{{- range $gate, $on := .root.Values.featureGates }}
- --feature-gates={{ $gate }}={{ $on }}
{{- end }}
{{- range .values.extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* An admission policy in force, up to the start of its rules. */}}
{{- define "nodesmith.policy" -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "nodesmith.clusterMetadata" . | nindent 2 }}
spec:
  policyName: {{ include "nodesmith.name" .root }}-{{ .program }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "nodesmith.clusterMetadata" . | nindent 2 }}
spec:
  failurePolicy: Fail
{{- end }}

{{- define "nodesmith.tokenNode" -}}
variables:
  - name: node
    expression: "request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')"
{{- end }}
