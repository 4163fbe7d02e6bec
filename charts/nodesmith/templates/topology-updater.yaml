{{- with include "nodesmith.topologyValues" . | fromYaml }}
{{- if .enable }}
{{- $this := dict "root" $ "program" "topology" "values" . "roles" (list "ClusterRole") "asRoot" true "egress" (list 10250) }}
{{- $name := printf "%s-topology" (include "nodesmith.name" $) }}
{{ include "nodesmith.account" $this }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nodesmith.clusterMetadata" $this | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [nodes, nodes/configz], verbs: [get]}
  # OpenShift asks for delete from whoever changes an object's owner.
  - {apiGroups: [topology.node.k8s.io], resources: [noderesourcetopologies], verbs: [get, create, update, delete]}
  {{- if $.Capabilities.APIVersions.Has "security.openshift.io/v1" }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
---
{{ include "nodesmith.policy" $this }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [topology.node.k8s.io], apiVersions: ["*"], resources: [noderesourcetopologies], operations: [CREATE, UPDATE, DELETE]}
  matchConditions:
    - {name: updater, expression: "request.userInfo.username == '{{ include "nodesmith.user" $this }}'"}
  {{- include "nodesmith.tokenNode" $ | nindent 2 }}
  validations:
    - expression: "request.name == variables.node"
      message: the topology updater may write only the NodeResourceTopology of the node that its token names
      reason: Forbidden
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
data:
  {{- include "nodesmith.configComments" (list $ "topologyUpdater") }}
  nfd-topology-updater.conf: |
    {{- toYaml .config | nindent 4 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "nodesmith.metadata" $this | nindent 2 }}
spec:
  updateStrategy: {{ toJson .updateStrategy }}
  selector:
    matchLabels:
      {{- include "nodesmith.selector" $this | nindent 6 }}
  template:
    metadata:
      {{- include "nodesmith.podMetadata" $this | nindent 6 }}
    spec:
      {{- include "nodesmith.pod" $this | nindent 6 }}
      affinity: {{ toJson .affinity }}
      {{- $socket := .kubeletPodResourcesSockPath | default "/var/lib/kubelet/pod-resources/kubelet.sock" }}
      containers:
        - {{- include "nodesmith.container" $this | nindent 10 }}
            - {name: NODE_ADDRESS, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}
          {{- include "nodesmith.portsAndProbes" $this | nindent 10 }}
          args:
            - topology-updater
            - --host-root=/host
            - --sleep-interval={{ .updateInterval }}
            - {{ printf "--watch-namespace=%s" .watchNamespace | quote }}
            - --pods-fingerprint={{ .podSetFingerprint }}
            - {{ printf "--podresources-socket=/pod-resources/%s" (base $socket) | quote }}
            - --kubelet-state-dir={{ if .kubeletStateDir }}/kubelet{{ end }}
            {{- if .kubeletConfigPath }}
            - --kubelet-config-uri=file:///kubelet-config
            {{- end }}
            {{- include "nodesmith.args" $this | nindent 12 }}
          {{- /* The socket's folder is mounted, since a kubelet that restarts makes a new socket. */}}
          {{- $paths := dict "host/sys" "/sys" "pod-resources" (dir $socket) "kubelet" .kubeletStateDir "kubelet-config" .kubeletConfigPath }}
          volumeMounts:
            - {name: config, mountPath: /etc/kubernetes/node-feature-discovery, readOnly: true}
            {{- range $mount, $path := $paths }}{{ if $path }}
            - {name: {{ base $mount }}, mountPath: /{{ $mount }}, readOnly: true}
            {{- end }}{{ end }}
            {{- if .kubeletStateDir }}
            # These hide the volumes of pods, and with them their Secrets.
            - {name: nothing, mountPath: /kubelet/pods, readOnly: true}
            - {name: nothing, mountPath: /kubelet/plugins, readOnly: true}
            {{- end }}
            {{- with .extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: config
          configMap: {name: {{ $name }}}
        - {name: nothing, emptyDir: {}}
        {{- range $mount, $path := $paths }}{{ if $path }}
        - name: {{ base $mount }}
          hostPath: {path: {{ quote $path }}}
        {{- end }}{{ end }}
        {{- with .extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
{{- include "nodesmith.networkPolicy" $this }}
{{- end }}
{{- end }}
