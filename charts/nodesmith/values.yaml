image:
  # A released chart names its own image. In a checkout, build the Dockerfile, push it, and name it here.
  repository: nodesmith
  # Empty means the chart's appVersion.
  tag: ""
  # Pins the image, as sha256:HEX. It wins over the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []
global:
  # Replaces the registry of image.repository, as for a mirror.
  imageRegistry: ""

# NFD's gates: DisableAutoPrefix and NodeFeatureGroupAPI. NodeFeatureAPI may be true, which it always is.
featureGates: {}
# text or json
logFormat: text
# Removes nodesmith's labels, annotations, taints and resources from every Node on uninstall.
postDeleteCleanup: false
# With true, an unknown key under a program's `config` fails the install. With false it gives a warning.
strictConfig: false

tracing:
  # An OTLP receiver, such as http://collector.monitoring:4317. Empty turns traces off.
  endpoint: ""
  # grpc or http/protobuf. Receivers usually take the first on port 4317 and the second on 4318.
  protocol: grpc
  # The share of changes that is traced, from 0 to 1.
  samplingRatio: 1

# The first two need the Prometheus Operator's CRDs.
monitoring:
  podMonitor: {enabled: false, interval: 30s, labels: {}}
  alerts: {enabled: false, labels: {}}
  # A ConfigMap, with the label that Grafana's sidecar looks for.
  dashboard: {enabled: false, labels: {grafana_dashboard: "1"}}

# A read-only ClusterRole, which is enough for `nodesmith plan`, `explain`, `status` and `compat`.
reader:
  create: true
  # Who gets it, such as [{kind: Group, name: ci}]. A ServiceAccount's namespace defaults to the release's.
  subjects: []

# Limits each pod to the ports that it needs. It has no effect on pods on the host's network.
networkPolicy:
  enabled: false
  # The peers that may read metrics, as in a NetworkPolicy's `from`. Empty means anyone.
  metricsFrom: []
  # The ports of the Service `kubernetes` and of its endpoints.
  apiServerPorts: [443, 6443]
  # More egress rules, such as one for a proxy.
  extraEgress: []

# A CRD is installed where it is absent or already this release's; someone else's is never touched.
# Argo CD and kustomize cannot look, so with them set false for the CRDs that someone else installed.
nfdAPI:
  # auto, true or false
  install: auto
machineConfigAPI:
  # auto, true or false. Unset, it is auto with applier.enabled and false without.
  # Where Helm cannot look, a cluster that serves OpenShift's API groups never gets these CRDs.
  install: null

operator:
  replicaCount: 2
  # Lets drains evict only one replica at a time.
  podDisruptionBudget: {enabled: false}
  # nfd-master's config file. A change is taken up without a restart.
  config: {}
  # Keeps this release's bookkeeping on Nodes apart from another's.
  instance: ""
  # Lets NodeTunings match on pod labels, and the operator list and watch pods for that.
  matchPodLabels: false
  # Takes over 50-nto-<pool> where its arguments equal ours. Turn NTO off first.
  adoptNtoMachineConfigs: false
  # On OpenShift, hands the NodeConfig to nodes.config.openshift.io/cluster, which reboots pools.
  manageOpenShiftNodeConfig: false
  # How long a node's kernel arguments must stay the same before they are rolled out.
  settleTime: 10s
  # How long a node may take to come back before its pool is degraded.
  rebootTimeout: 20m
  # How long a drain may take before its pool is degraded. Empty means as long as rebootTimeout.
  drainTimeout: ""
  # How long a MachineConfig outlives its deleted pool or NodeTuning, in case that comes back.
  pruneDelay: 15s
  # How long a drained node waits for its volumes to be unmounted and detached.
  volumeTimeout: 5m
  # New nodes that register with this taint take no pods until they are labelled and tuned.
  startupTaint: nodesmith.io/untuned
  # kured's DaemonSet, such as kube-system/kured. Its lock is then held while a node is being changed.
  kuredLock: ""
  # With false, this release only labels nodes. Of several releases, one manages hosts in any case.
  manageHosts: true
  # The gRPC labelling API for nfd-worker up to v0.16. It is served once secretName names a Secret
  # with ca.crt, tls.crt and tls.key.
  labeler: {secretName: "", port: 8080, verifyNodeName: true}
  extraArgs: []
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  # With create: false, the chart binds its roles to an account that exists in the release's namespace.
  # An empty name means the chart's own name for it. No two programs may share an account.
  serviceAccount: {create: true, name: "", annotations: {}}
  metricsPort: 8081
  healthPort: 8082
  # With the agent on the host network too, give the two different ports. On OpenShift, let the
  # operator's account use the SecurityContextConstraints hostnetwork-v2.
  hostNetwork: false
  resources:
    requests: {cpu: 20m, memory: 64Mi}
    limits: {memory: 1Gi}
  priorityClassName: ""
  labels: {}
  annotations: {}
  nodeSelector: {}
  # Empty puts the replicas on control-plane nodes, where there are some, and spreads them.
  affinity: {}
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
  # Native gRPC probes. Liveness answers from the first moment, so no startup probe is needed.
  livenessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 10
    failureThreshold: 3
  readinessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 5
    failureThreshold: 3
    successThreshold: 1

agent:
  enabled: true
  # nfd-worker's config file. A change is taken up without a restart.
  # Quote device classes such as "0200": Helm reads an unquoted one as a number.
  config: {}
  # Who owns each NodeFeature, of node, pod and ds. With node, labels outlive the DaemonSet.
  ownerRefs: [node]
  # Stores large features once for all nodes that have them alike. Other programs that read
  # NodeFeatures then no longer see those features.
  shareFeatures: false
  # For distributions that keep the kernel's config only under /usr/src.
  mountUsrSrc: false
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  extraArgs: []
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAccount: {create: true, name: "", annotations: {}}
  metricsPort: 8081
  healthPort: 8082
  hostNetwork: false
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 128Mi}
  priorityClassName: ""
  labels: {}
  annotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  # A pool's kernel arguments can wait on every one of its nodes, so the agent runs on all.
  tolerations:
    - operator: Exists
  # Native gRPC probes. Liveness answers from the first moment, so no startup probe is needed.
  livenessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 10
    failureThreshold: 3
  readinessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 5
    failureThreshold: 3
    successThreshold: 1

# Changes hosts: kernel arguments, sysctls, the kubelet and the control plane. It is privileged.
applier:
  # Also installs the MachineConfig API, where it is absent, unless machineConfigAPI.install is false.
  enabled: false
  # How long the kubelet or a static pod may take to come back before its previous file is put back.
  recoveryTimeout: 5m
  # How long one of the host's programs, such as update-grub, may run before it is killed.
  commandTimeout: 2m
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  extraArgs: []
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAccount: {create: true, name: "", annotations: {}}
  # On the host's network.
  metricsPort: 18081
  healthPort: 18082
  # The host's update-grub runs within these.
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 256Mi}
  priorityClassName: system-node-critical
  labels: {}
  annotations: {}
  # A node without an applier never counts as updated.
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations:
    - operator: Exists
  livenessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 10
    failureThreshold: 3
  readinessProbe:
    initialDelaySeconds: 0
    timeoutSeconds: 5
    periodSeconds: 5
    failureThreshold: 3
    successThreshold: 1

# Publishes a NodeResourceTopology for each node, for NUMA-aware schedulers. The keys are NFD's.
topologyUpdater:
  enable: false
  createCRDs: false
  # Its one key, excludeList, maps a node's name or "*" to the resources to leave out.
  config: {}
  updateInterval: 60s
  watchNamespace: "*"
  podSetFingerprint: true
  # A change of the kubelet's checkpoints there starts a scan. Empty mounts nothing, and turns that off.
  kubeletStateDir: /var/lib/kubelet
  # Empty asks the kubelet's /configz, which takes Kubernetes 1.33 or later.
  kubeletConfigPath: ""
  kubeletPodResourcesSockPath: ""
  updateStrategy:
    rollingUpdate: {maxUnavailable: 10%}
  extraArgs: []
  extraEnvs: []
  extraVolumes: []
  extraVolumeMounts: []
  serviceAccount: {create: true, name: "", annotations: {}}
  metricsPort: 8081
  healthPort: 8082
  hostNetwork: false
  resources:
    requests: {cpu: 5m, memory: 16Mi}
    limits: {memory: 128Mi}
  priorityClassName: ""
  labels: {}
  annotations: {}
  nodeSelector: {kubernetes.io/os: linux}
  affinity: {}
  tolerations:
    - operator: Exists
  livenessProbe: {initialDelaySeconds: 0, timeoutSeconds: 5, periodSeconds: 10, failureThreshold: 3}
  readinessProbe: {initialDelaySeconds: 0, timeoutSeconds: 5, periodSeconds: 5, failureThreshold: 3, successThreshold: 1}
