{{- define "nodesmith.monitoringMetadata" -}}
{{- $metadata := include "nodesmith.metadata" . | fromYaml -}}
{{- $_ := set $metadata "labels" (merge dict .labels $metadata.labels) -}}
{{ toJson $metadata }}
{{- end }}
{{- with .Values.monitoring.podMonitor }}
{{- if .enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata: {{ include "nodesmith.monitoringMetadata" (dict "root" $ "program" "metrics" "labels" .labels) }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: nodesmith
      app.kubernetes.io/instance: {{ $.Release.Name | quote }}
  podMetricsEndpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.alerts }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{ include "nodesmith.monitoringMetadata" (dict "root" $ "program" "alerts" "labels" .labels) }}
spec:
  {{- $.Files.Get "files/alerts.yaml" | replace "NAMESPACE" $.Release.Namespace | nindent 2 }}
{{- end }}
{{- end }}
{{- with .Values.monitoring.dashboard }}
{{- if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "nodesmith.monitoringMetadata" (dict "root" $ "program" "dashboard" "labels" .labels) }}
data:
  nodesmith.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}
{{- end }}
