{{- if .Values.postDeleteCleanup }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $this := dict "root" . "program" "prune" "values" .Values.operator "roles" (list "ClusterRole") "annotations" $hook }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodesmith.pod" $this | nindent 6 }}
      restartPolicy: Never
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
          args:
            - operator
            - --prune
            - {{ printf "--instance=%s" .Values.operator.instance | quote }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          {{- with .Values.operator.extraVolumeMounts }}
          volumeMounts: {{ toJson . }}
          {{- end }}
      {{- with .Values.operator.extraVolumes }}
      volumes: {{ toJson . }}
      {{- end }}
{{- include "nodesmith.networkPolicy" $this }}
{{- end }}
