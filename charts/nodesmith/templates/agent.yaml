{{- if .Values.agent.enabled }}
{{- $this := dict "root" . "program" "agent" "values" .Values.agent }}
{{- $features := "/etc/kubernetes/node-feature-discovery/features.d" }}
{{- $paths := dict "boot" "/boot" "os-release" "/etc/os-release" "sys" "/sys" "usr-lib" "/usr/lib" "lib" "/lib" "features" $features }}
{{- if .Values.agent.mountUsrSrc }}
{{- $_ := set $paths "usr-src" "/usr/src" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
data:
  {{- include "nodesmith.configComments" (list . "agent") }}
  nfd-worker.conf: |
    {{- toYaml .Values.agent.config | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  updateStrategy: {{ toJson .Values.agent.updateStrategy }}
  selector:
    matchLabels:
      {{- include "nodesmith.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodesmith.pod" $this | nindent 6 }}
      affinity: {{ toJson .Values.agent.affinity }}
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
          {{- include "nodesmith.portsAndProbes" $this | nindent 10 }}
          args:
            - agent
            # In the image, /host/proc leads to the pod's own /proc, so no host process is visible.
            - --host-root=/host
            - --owner-refs={{ join "," .Values.agent.ownerRefs }}
            {{- if .Values.agent.shareFeatures }}
            - --share-features
            {{- end }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
            {{- range $name, $path := $paths }}
            - {name: {{ $name }}, mountPath: /host{{ $path }}, readOnly: true}
            {{- end }}
            {{- with .Values.agent.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ include "nodesmith.name" . }}-agent}
        {{- range $name, $path := $paths }}
        - name: {{ $name }}
          hostPath: {path: {{ $path }}{{ if eq $path $features }}, type: DirectoryOrCreate{{ end }}}
        {{- end }}
        {{- with .Values.agent.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- include "nodesmith.networkPolicy" $this }}
{{- end }}
