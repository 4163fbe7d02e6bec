{{- if or .Values.postDeleteCleanup .Values.applier.enabled }}
{{- $policy := "before-hook-creation,hook-succeeded" }}
{{- $hook := dict "helm.sh/hook" (.Values.applier.enabled | ternary "pre-delete,post-delete" "post-delete") "helm.sh/hook-delete-policy" $policy }}
{{- $this := dict "root" . "program" "prune" "values" .Values.operator "roles" (list "ClusterRole") "annotations" $hook }}
{{- $jobs := dict "post-delete" (concat (.Values.applier.enabled | ternary (list "--uninstall=finish") list) (.Values.postDeleteCleanup | ternary (list "--prune") list)) }}
{{- if .Values.applier.enabled }}{{ $_ := set $jobs "pre-delete" (list "--uninstall=begin") }}{{ end }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  {{- if .Values.applier.enabled }}
  - {apiGroups: [nodesmith.io], resources: [nodestates], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list]}
  - {apiGroups: [apps], resources: [daemonsets], resourceNames: [{{ include "nodesmith.name" . }}-applier], verbs: [patch]}
  {{- end }}
{{- range $when, $flags := $jobs }}
{{- $metadata := include "nodesmith.metadata" $this | fromYaml }}
{{- $_ := set $metadata.annotations "helm.sh/hook" $when }}
{{- if eq $when "pre-delete" }}{{ $_ := set $metadata "name" (printf "%s-wait" (include "nodesmith.name" $)) }}{{ end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- /* It must start on a cluster whose only nodes are cordoned or new. */}}
      {{- include "nodesmith.pod" (merge (dict "moreTolerations" (list (dict "operator" "Exists" "effect" "NoSchedule"))) $this) | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
          args:
            - operator
            {{- toYaml $flags | nindent 12 }}
            - {{ printf "--instance=%s" $.Values.operator.instance | quote }}
            {{- with $.Values.operator.startupTaint }}
            - --startup-taint={{ . }}
            {{- end }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          {{- with $.Values.operator.extraVolumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with $.Values.operator.extraVolumes }}
      volumes: {{ toJson . }}
      {{- end }}
{{- end }}
{{- include "nodesmith.networkPolicy" $this }}
{{- end }}
