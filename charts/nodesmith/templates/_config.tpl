{{/*
The keys that each program reads from its config. Nothing is checked below a key that has no keys here.
Where the config has a list, the keys are those of its items.
*/}}
{{- define "nodesmith.configKeys" -}}
# src/operator/config.rs
operator:
  noPublish:
  enableTaints:
  extraLabelNs:
  denyLabelNs:
  labelWhiteList:
  resourceLabels:
  resyncPeriod:
  nfdApiParallelism:
  informerPageSize:
  klog:
  leaderElection: {leaseDuration, renewDeadline, retryPeriod}
  restrictions:
    disableLabels:
    disableAnnotations:
    disableExtendedResources:
    denyNodeFeatureLabels:
    allowOverwrite:
    maxLabelLoss:
    nodeFeatureNamespaceSelector: {matchLabels, matchExpressions: {key, operator, values}}
# src/agent/config.rs and src/discovery/settings.rs
agent:
  core: {sleepInterval, featureSources, labelSources, sources, labelWhiteList, noPublishFeatures, noPublish, ownerRefs, noOwnerRefs, klog}
  sources:
    cpu: {cpuid: {attributeBlacklist, attributeWhitelist}}
    kernel: {kconfigFile, configOpts}
    pci: {deviceClassWhitelist, deviceLabelFields}
    usb: {deviceClassWhitelist, deviceLabelFields}
    fake: {labels, flagFeatures, attributeFeatures, instanceFeatures}
    custom:
      name:
      labels:
      labelsTemplate:
      vars:
      varsTemplate:
      matchFeatures: {feature, matchExpressions, matchName}
      matchAny: {matchFeatures: {feature, matchExpressions, matchName}}
# src/topology/mod.rs
topologyUpdater: {excludeList, klog}
{{- end }}

{{/*
Takes a path, the value there and the keys that are known there, and gives a line for each unknown key.
As in the programs, case does not matter, and a key with null is not given.
*/}}
{{- define "nodesmith.unknownKeysAt" -}}
{{- $path := index . 0 }}{{ $value := index . 1 }}{{ $known := index . 2 -}}
{{- if kindIs "slice" $value -}}
  {{- range $at, $item := $value -}}
    {{- include "nodesmith.unknownKeysAt" (list (printf "%s[%d]" $path $at) $item $known) -}}
  {{- end -}}
{{- else if kindIs "map" $value -}}
  {{- $inLowerCase := dict -}}
  {{- range $key, $below := $known }}{{ $_ := set $inLowerCase (lower $key) $below }}{{ end -}}
  {{- range $key, $child := $value -}}
    {{- $childPath := printf "%s.%s" $path $key -}}
    {{- if kindIs "invalid" $child -}}
    {{- else if not (hasKey $inLowerCase (lower $key)) -}}
      {{- printf "The key %q is unknown and has no effect. The keys known there are %s.\n" $childPath (keys $known | sortAlpha | join ", ") -}}
    {{- else if get $inLowerCase (lower $key) -}}
      {{- include "nodesmith.unknownKeysAt" (list $childPath $child (get $inLowerCase (lower $key))) -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- end }}

{{/* Takes the root and the key of a program's values. Gives a line for each unknown key of its config. */}}
{{- define "nodesmith.unknownKeys" -}}
{{- $root := first . }}{{ $program := last . -}}
{{- $config := get (get $root.Values $program | default dict) "config" -}}
{{- $known := get (include "nodesmith.configKeys" $root | fromYaml) $program -}}
{{- include "nodesmith.unknownKeysAt" (list (printf "%s.config" $program) $config $known) | trim -}}
{{- end }}

{{/* The same lines as comments in a ConfigMap, since `helm template` prints no notes. With strictConfig it fails. */}}
{{- define "nodesmith.configComments" -}}
{{- with include "nodesmith.unknownKeys" . -}}
{{- if (first $).Values.strictConfig -}}
{{- fail (printf "strictConfig is true, and the config has unknown keys.\n%s" .) -}}
{{- end -}}
{{- range splitList "\n" . }}
  # WARNING: {{ . }}
{{- end -}}
{{- end -}}
{{- end }}
