{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "nodeconfigs.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodeconfigs.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: NodeConfig
    plural: nodeconfigs
    singular: nodeconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workerLatencyProfile
      name: Latency
      type: string
    - jsonPath: .spec.cgroupMode
      name: Cgroups
      type: string
    - jsonPath: .status.stage
      name: Stage
      type: string
    - jsonPath: .status.nodesPending
      name: Pending
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Applied')].status
      name: Applied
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
        description: Cluster-wide node settings. There is one, named `cluster`.
        properties:
          spec:
            description: Cluster-wide node settings. A field that is left out changes nothing.
            properties:
              cgroupMode:
                description: The cgroup version that every pool boots with. Changing it reboots nodes.
                enum:
                - v1
                - v2
                - ""
                type: string
              controlPlaneProbes:
                description: Liveness and startup probes of kube-controller-manager and kube-scheduler.
                properties:
                  initialDelaySeconds:
                    description: >-
                      Seconds before the first probe. Left out, the host's value is raised to at
                      least 30.
                    format: int32
                    minimum: 0.0
                    type: integer
                  timeoutSeconds:
                    description: >-
                      Seconds before a probe fails. Left out, the host's value is raised to at least
                      5.
                    format: int32
                    minimum: 1.0
                    type: integer
                type: object
              eventedPleg:
                description: Turns the kubelet's alpha feature gate `EventedPLEG` on or off.
                enum:
                - Enabled
                - Disabled
                - ""
                type: string
              latency:
                description: The five figures of the profile `Custom`.
                properties:
                  nodeLeaseDurationSeconds:
                    description: >-
                      The duration of a worker's Lease. The kubelet renews it, as its heartbeat, four
                      times as often.
                    format: int32
                    type: integer
                  nodeMonitorGracePeriod:
                    description: >-
                      How long the controller manager waits for a heartbeat before it marks a node
                      unreachable.
                    type: string
                  nodeStatusUpdateFrequency:
                    description: How often a worker's kubelet computes its status.
                    type: string
                  notReadyTolerationSeconds:
                    description: How long a new pod stays on a node that is not ready.
                    format: int32
                    type: integer
                  unreachableTolerationSeconds:
                    description: How long a new pod stays on a node that is unreachable.
                    format: int32
                    type: integer
                required:
                - nodeLeaseDurationSeconds
                - nodeMonitorGracePeriod
                - nodeStatusUpdateFrequency
                - notReadyTolerationSeconds
                - unreachableTolerationSeconds
                type: object
              workerLatencyProfile:
                description: How often workers report, and how long the control plane waits for a silent one.
                enum:
                - Default
                - MediumUpdateAverageReaction
                - LowUpdateSlowReaction
                - Custom
                type: string
            type: object
          status:
            default: {observedGeneration: -1}
            description: How far the settings have come.
            properties:
              conditions:
                description: "`Applied` is true once every setting is observed in effect, `Progressing` while nodes are changing, and `Degraded` while something is refused or has failed. `Ready`, `Reconciling` and `Stalled` are for GitOps tools."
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              nodesDone:
                default: 0
                description: Nodes on which everything that is asked of them has been observed in effect.
                format: int32
                type: integer
              nodesPending:
                default: 0
                description: Nodes that have yet to change.
                format: int32
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              settings:
                description: What the chosen latency profile means.
                properties:
                  nodeLeaseDurationSeconds:
                    description: >-
                      The duration of a worker's Lease. The kubelet renews it, as its heartbeat, four
                      times as often.
                    format: int32
                    type: integer
                  nodeMonitorGracePeriod:
                    description: >-
                      How long the controller manager waits for a heartbeat before it marks a node
                      unreachable.
                    type: string
                  nodeStatusUpdateFrequency:
                    description: How often a worker's kubelet computes its status.
                    type: string
                  notReadyTolerationSeconds:
                    description: How long a new pod stays on a node that is not ready.
                    format: int32
                    type: integer
                  unreachableTolerationSeconds:
                    description: How long a new pod stays on a node that is unreachable.
                    format: int32
                    type: integer
                required:
                - nodeLeaseDurationSeconds
                - nodeMonitorGracePeriod
                - nodeStatusUpdateFrequency
                - notReadyTolerationSeconds
                - unreachableTolerationSeconds
                type: object
              silentNodeKeepsPodsFor:
                description: "How long a silent node keeps a new pod under that profile: the grace period and the toleration."
                type: string
              silentNodeLosesPodsWithin:
                description: The same, with the time that Kubernetes' own periodic checks can add.
                type: string
              stage:
                description: What is changing now.
                enum:
                - ControlPlane
                - Kubelets
                - Reboots
                - OpenShift
                - Waiting
                - Done
                type: string
            type: object
        required:
        - spec
        title: NodeConfig
        type: object
        x-kubernetes-validations:
        - message: the NodeConfig must be named cluster
          rule: self.metadata.name == 'cluster'
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
