{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "performanceprofiles.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: performanceprofiles.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: PerformanceProfile
    plural: performanceprofiles
    singular: performanceprofile
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Available')].status
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=='Degraded')].status
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          CPU isolation, huge pages and kubelet settings for one pool, with the spec of
          OpenShift's v2. Whoever may write one is root on its nodes.
        properties:
          spec:
            description: Which CPUs and huge pages a pool keeps for its workloads.
            properties:
              additionalKernelArgs:
                description: Further kernel arguments, which come last.
                items:
                  type: string
                type: array
              cpu:
                default:
                  isolated: ""
                  reserved: ""
                description: How the CPUs are divided.
                properties:
                  balanceIsolated:
                    description: Whether the scheduler moves threads between isolated CPUs. The default is true.
                    type: boolean
                  isolated:
                    default: ""
                    description: For workloads. With `reservedCores`, it is `rest`.
                    type: string
                  offlined:
                    description: Taken offline at boot.
                    type: string
                  reserved:
                    default: ""
                    description: For the system and the kubelet.
                    type: string
                  reservedCores:
                    description: "In place of `reserved`: this many whole cores of each node, from each of its NUMA nodes in turn."
                    format: int32
                    minimum: 1.0
                    type: integer
                  shared:
                    description: Reserved too, under `workloadHints.mixedCpus`.
                    type: string
                type: object
              globallyDisableIrqLoadBalancing:
                description: Whether interrupts are moved off the isolated CPUs.
                type: boolean
              hardwareTuning:
                description: The highest CPU frequencies.
                properties:
                  isolatedCpuFreq:
                    description: Of isolated CPUs.
                    format: int64
                    type: integer
                  reservedCpuFreq:
                    description: Of reserved CPUs.
                    format: int64
                    type: integer
                type: object
              hugepages:
                description: Huge pages to reserve at boot.
                properties:
                  defaultHugepagesSize:
                    description: Such as `2M` or `1G`. It is required with `pages`.
                    type: string
                  pages:
                    description: Each size may come once for each NUMA node.
                    items:
                      description: Huge pages of one size.
                      properties:
                        count:
                          default: 0
                          description: How many.
                          format: int32
                          type: integer
                        node:
                          description: The NUMA node. Left out, they are spread over all.
                          format: int32
                          type: integer
                        size:
                          default: ""
                          description: Such as `2M` or `1G`.
                          type: string
                      type: object
                    type: array
                type: object
              kernelPageSize:
                description: "`4k` (the default), or `64k` on Arm. That takes another kernel, which nodesmith does not install."
                type: string
              machineConfigLabel:
                additionalProperties:
                  type: string
                description: >-
                  One label that the pool's `machineConfigSelector` takes. Left out, it is the
                  role after the `/` of `nodeSelector`.
                type: object
              machineConfigPoolSelector:
                additionalProperties:
                  type: string
                description: >-
                  One label of the pool. Left out, the pool is the one that takes
                  `machineConfigLabel`.
                type: object
              net:
                description: Queues of network devices.
                properties:
                  devices:
                    description: Which devices. Left out, all physical ones.
                    items:
                      description: Selects network devices.
                      properties:
                        deviceID:
                          description: Such as `0x1592`. It needs `vendorID`.
                          type: string
                        interfaceName:
                          description: It may hold `*`, and a leading `!` excludes.
                          type: string
                        vendorID:
                          description: Such as `0x8086`.
                          type: string
                      type: object
                    type: array
                  userLevelNetworking:
                    description: Whether devices get as many queues as there are reserved CPUs.
                    type: boolean
                type: object
              nodeSelector:
                additionalProperties:
                  type: string
                description: One label, which the pool's nodes have.
                type: object
              numa:
                description: How pods are aligned to NUMA nodes.
                properties:
                  topologyPolicy:
                    description: "`best-effort` (the default), `none`, `restricted` or `single-numa-node`."
                    type: string
                type: object
              realTimeKernel:
                description: nodesmith installs no kernel, and says so in the status.
                properties:
                  enabled:
                    description: Whether the nodes are meant to run one.
                    type: boolean
                type: object
              workloadHints:
                description: The trade between latency and power.
                properties:
                  highPowerConsumption:
                    description: Keeps CPUs out of deep sleep.
                    type: boolean
                  mixedCpus:
                    description: Lets pods under CRI-O use `cpu.shared` too.
                    type: boolean
                  perPodPowerManagement:
                    description: Leaves power settings to CRI-O's pod annotations.
                    type: boolean
                  realTime:
                    description: Stops the timer tick and watchdogs on isolated CPUs. The default is true.
                    type: boolean
                type: object
            type: object
          status:
            default: {observedGeneration: -1}
            description: What became of a PerformanceProfile.
            properties:
              conditions:
                description: "`Available` is true once all of it is in effect, `Progressing` while nodes change, and `Degraded` while it is refused or has failed. `Ready`, `Reconciling` and `Stalled` are for GitOps tools."
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              tuned:
                description: The NodeTuning that is made of it.
                type: string
              warnings:
                description: What it asks for that takes CRI-O or another kernel.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: PerformanceProfile
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
