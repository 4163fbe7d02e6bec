{{- if .Values.applier.enabled }}
{{- $this := dict "root" . "program" "applier" "values" .Values.applier "privileged" true }}
# The operator starts rollouts only while this DaemonSet exists.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  updateStrategy: {{ toJson .Values.applier.updateStrategy }}
  selector:
    matchLabels:
      {{- include "nodesmith.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodesmith.pod" $this | nindent 6 }}
      affinity: {{ toJson .Values.applier.affinity }}
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
          {{- include "nodesmith.portsAndProbes" $this | nindent 10 }}
          args:
            - applier
            - --host-root=/host
            - --chroot
            - --recovery-timeout={{ .Values.applier.recoveryTimeout }}
            {{- with .Values.applier.commandTimeout }}
            - --command-timeout={{ . }}
            {{- end }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          volumeMounts:
            - {name: host, mountPath: /host, mountPropagation: HostToContainer}
            {{- with .Values.applier.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: host
          hostPath: {path: /}
        {{- with .Values.applier.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- end }}
