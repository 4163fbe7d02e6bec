{{- define "nodesmith.name" -}}
{{- ternary .Release.Name (printf "%s-nodesmith" .Release.Name) (contains "nodesmith" .Release.Name) | trunc 54 | trimSuffix "-" -}}
{{- end }}

{{- define "nodesmith.image" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default (empty .digest | ternary $.Chart.AppVersion "") -}}
{{- $repository := .repository -}}
{{- with ($.Values.global | default dict).imageRegistry -}}
{{- /* A first part with a dot or a colon is a registry, which this replaces. */ -}}
{{- $repository = printf "%s/%s" (trimSuffix "/" .) (regexReplaceAll `^([^/]*[.:][^/]*|localhost)/` $repository "") -}}
{{- end -}}
{{ $repository }}{{ with $tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end }}

{{/* Not empty if a control-plane node would take the operator's pods. */}}
{{- define "nodesmith.hasControlPlane" -}}
{{- $tolerated := toJson .Values.operator.tolerations -}}
{{- range (lookup "v1" "Node" "" "").items -}}
{{- $fits := hasKey (.metadata.labels | default dict) "node-role.kubernetes.io/control-plane" -}}
{{- range .spec.taints -}}
{{- $fits = and $fits (or (hasPrefix "node.kubernetes.io/" .key) (contains (quote .key) $tolerated)) -}}
{{- end -}}
{{- if $fits }}true{{ break }}{{ end -}}
{{- end -}}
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

{{/*
The program's serviceAccount values with their defaults, as JSON. The prune job runs after the release's
accounts are deleted, so it has its own, unless the operator's account is not the release's.
*/}}
{{- define "nodesmith.accountValues" -}}
{{- $key := get (dict "topology" "topologyUpdater" "prune" "operator") .program | default .program -}}
{{- $given := get (get .root.Values $key | default dict) "serviceAccount" | default dict -}}
{{- $create := ne (toString $given.create) "false" -}}
{{- $owner := .program -}}
{{- if eq .program "prune" -}}
{{- if $create }}{{ $given = dict }}{{ else }}{{ $owner = "operator" }}{{ end -}}
{{- end -}}
{{- $name := $given.name | default (printf "%s-%s" (include "nodesmith.name" .root) $owner) -}}
{{- toJson (dict "create" $create "name" $name "annotations" ($given.annotations | default dict)) -}}
{{- end }}

{{- define "nodesmith.accountName" -}}
{{- (include "nodesmith.accountValues" . | fromJson).name -}}
{{- end }}

{{/* The name by which the API server knows the program. */}}
{{- define "nodesmith.user" -}}
system:serviceaccount:{{ .root.Release.Namespace }}:{{ include "nodesmith.accountName" . }}
{{- end }}

{{/* The program's service account, bound to the program's roles of the kinds in "roles". */}}
{{- define "nodesmith.account" -}}
{{- $account := include "nodesmith.accountValues" . | fromJson -}}
{{- if $account.create -}}
{{- $metadata := include "nodesmith.metadata" . | fromYaml -}}
{{- $_ := set $metadata "name" $account.name -}}
{{- with $account.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- toYaml $metadata | nindent 2 }}
{{- end }}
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
    name: {{ quote $account.name }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end }}

{{/* A Role with one "rule" in another "namespace", named for its "purpose", and its binding. */}}
{{- define "nodesmith.roleElsewhere" -}}
{{- $metadata := merge (dict "namespace" .namespace) (include "nodesmith.clusterMetadata" . | fromYaml) }}
{{- $account := include "nodesmith.accountName" . | quote }}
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
serviceAccountName: {{ include "nodesmith.accountName" . | quote }}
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
  {{- if .asRoot }}
  # Only root can open the kubelet's socket. It has no capabilities.
  runAsUser: 0
  {{- else }}
  runAsNonRoot: true
  {{- end }}
  seccompProfile: {type: RuntimeDefault}
{{- end }}
{{- end }}

{{- define "nodesmith.container" -}}
name: {{ .program }}
image: {{ include "nodesmith.image" .root | quote }}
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
  {{- /* Server-side apply refuses a variable that is given twice. */}}
  {{- if not (contains `"OTEL_EXPORTER_OTLP_PROTOCOL"` (toJson $.values.extraEnvs)) }}
  - {name: OTEL_EXPORTER_OTLP_PROTOCOL, value: {{ $.root.Values.tracing.protocol | default "grpc" }}}
  {{- end }}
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

{{/* Also takes the "ingress" and "egress" ports that only this program needs. */}}
{{- define "nodesmith.networkPolicy" -}}
{{- $policy := .root.Values.networkPolicy | default dict -}}
{{- if $policy.enabled }}
{{- $ports := concat ($policy.apiServerPorts | default (list 443 6443)) (.egress | default list) }}
{{- with .root.Values.tracing.endpoint }}
{{- $url := urlParse . }}
{{- $ports = append $ports (regexFind ":[0-9]+$" $url.host | trimPrefix ":" | default (eq $url.scheme "https" | ternary 443 80)) }}
{{- end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "nodesmith.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "nodesmith.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  {{- if ne .program "prune" }}
  ingress:
    - ports: [{port: {{ .values.metricsPort }}}]
      {{- with $policy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: {{ .values.healthPort }}}{{ range .ingress }}, {port: {{ . }}}{{ end }}]
  {{- end }}
  egress:
    # OpenShift's DNS pods listen on 5353.
    - ports: [{port: 53, protocol: UDP}, {port: 53}, {port: 5353, protocol: UDP}, {port: 5353}]
    - ports:
        {{- range toStrings $ports | uniq }}
        - {port: {{ . }}}
        {{- end }}
    {{- with $policy.extraEgress }}{{ toYaml . | nindent 4 }}{{ end }}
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
