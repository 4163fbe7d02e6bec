{{/*
The values under topologyUpdater. An upgrade with --reuse-values from a chart without them brings none of
the defaults in values.yaml, so they are repeated here.
*/}}
{{- define "nodesmith.topologyValues" -}}
{{- $values := .Values.topologyUpdater | default dict -}}
{{- $defaults := fromYaml `
config: {}
updateInterval: 60s
watchNamespace: "*"
podSetFingerprint: true
kubeletStateDir: /var/lib/kubelet
kubeletConfigPath: ""
updateStrategy: {rollingUpdate: {maxUnavailable: 10%}}
metricsPort: 8081
healthPort: 8082
hostNetwork: false
resources: {requests: {cpu: 5m, memory: 16Mi}, limits: {memory: 128Mi}}
priorityClassName: ""
labels: {}
annotations: {}
nodeSelector: {kubernetes.io/os: linux}
affinity: {}
tolerations: [{operator: Exists}]
livenessProbe: {initialDelaySeconds: 0, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 3}
readinessProbe: {initialDelaySeconds: 0, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 3, successThreshold: 1}
` -}}
{{- /* Where the defaults did arrive, one that the user has removed with null stays removed. */ -}}
{{- $hasDefaults := eq 4 (len (pick $values "updateInterval" "watchNamespace" "metricsPort" "healthPort")) -}}
{{- toYaml (ternary $values (mergeOverwrite $defaults $values) $hasDefaults) -}}
{{- end }}
