{{- $this := dict "root" . "program" "operator" "values" .Values.operator }}
{{- $labeler := .Values.operator.labeler | default dict }}
{{- $labelerPort := $labeler.port | default 8080 }}
{{- if .Values.applier.enabled }}
{{- /* A cordoned node may be the only one on which the operator can run to uncordon it. */}}
{{- $_ := set $this "moreTolerations" (list (dict "key" "node.kubernetes.io/unschedulable" "operator" "Exists" "effect" "NoSchedule")) }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
data:
  {{- include "nodesmith.configComments" (list . "operator") }}
  nfd-master.conf: |
    {{- toYaml .Values.operator.config | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  replicas: {{ .Values.operator.replicaCount }}
  selector:
    matchLabels:
      {{- include "nodesmith.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodesmith.pod" $this | nindent 6 }}
      {{- with .Values.operator.affinity }}
      affinity: {{ toJson . }}
      {{- else }}
      affinity:
        {{- /* Root on the operator's node has its token, and with that every other node. */}}
        {{- $role := "{matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}" }}
        nodeAffinity:
          {{- if and (not .Values.operator.nodeSelector) (include "nodesmith.hasControlPlane" .) }}
          requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{{ $role }}]}
          {{- else }}
          preferredDuringSchedulingIgnoredDuringExecution: [{weight: 100, preference: {{ $role }}}]
          {{- end }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 40
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    {{- include "nodesmith.selector" $this | nindent 20 }}
      {{- end }}
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
          {{- include "nodesmith.portsAndProbes" $this | nindent 10 }}
          args:
            - operator
            - --enable-leader-election
            - {{ printf "--instance=%s" .Values.operator.instance | quote }}
            - --match-pod-labels={{ .Values.operator.matchPodLabels }}
            - --adopt-nto-machine-configs={{ .Values.operator.adoptNtoMachineConfigs }}
            - --manage-openshift-node-config={{ .Values.operator.manageOpenShiftNodeConfig }}
            - --settle-time={{ .Values.operator.settleTime }}
            - --reboot-timeout={{ .Values.operator.rebootTimeout }}
            {{- with .Values.operator.drainTimeout }}
            - --drain-timeout={{ . }}
            {{- end }}
            {{- with .Values.operator.pruneDelay }}
            - --prune-delay={{ . }}
            {{- end }}
            {{- with .Values.operator.startupTaint }}
            - --startup-taint={{ . }}
            {{- end }}
            {{- with .Values.operator.kuredLock }}
            - --kured-lock={{ . }}
            {{- end }}
            {{- with .Values.operator.volumeTimeout }}
            - --volume-timeout={{ . }}
            {{- end }}
            {{- if include "nodesmith.labelsOnly" . }}
            - --manage-hosts=false
            {{- end }}
            {{- if $labeler.secretName }}
            - --labeler-port={{ $labelerPort }}
            - --verify-node-name={{ dig "verifyNodeName" true $labeler }}
            - --ca-file=/etc/labeler/ca.crt
            - --cert-file=/etc/labeler/tls.crt
            - --key-file=/etc/labeler/tls.key
            {{- end }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          volumeMounts:
            {{- if $labeler.secretName }}
            - {name: labeler, mountPath: /etc/labeler, readOnly: true}
            {{- end }}
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
            {{- with .Values.operator.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        {{- with $labeler.secretName }}
        - name: labeler
          secret: {secretName: {{ quote . }}}
        {{- end }}
        - name: config
          configMap: {name: {{ include "nodesmith.name" . }}-operator}
        {{- with .Values.operator.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- if $labeler.secretName }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "nodesmith.metadata" (dict "root" . "program" "labeler") | nindent 2 }}
spec:
  selector:
    {{- include "nodesmith.selector" $this | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $labelerPort }}}
{{- end }}
{{- $budget := .Values.operator.podDisruptionBudget | default dict }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  # Not minAvailable, with which a single replica could never be evicted.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "nodesmith.selector" $this | nindent 6 }}
{{- end }}
{{- if $labeler.secretName }}
{{- $_ := set $this "ingress" (list $labelerPort) }}
{{- end }}
{{- include "nodesmith.networkPolicy" $this }}
