{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "rolloutpolicies.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: rolloutpolicies.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: RolloutPolicy
    plural: rolloutpolicies
    singular: rolloutpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Valid')].status
      name: Valid
      type: string
    - jsonPath: .status.pools[0].nextWindow
      name: NextWindow
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          How the MachineConfigPool with this name is rolled out. The one named `default`
          serves pools without their own.
        properties:
          spec:
            description: When and how carefully the nodes of a pool are changed.
            properties:
              canary:
                description: The nodes that get each change first. Left out, that is one node, with no soak.
                properties:
                  approval:
                    description: Whether the other nodes wait for `nodesmith rollout promote`.
                    type: boolean
                  nodeSelector:
                    description: >-
                      The nodes that may go first. A change that reaches none of them is tried on
                      another.
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  nodes:
                    description: How many. The default is 1.
                    format: int32
                    minimum: 1.0
                    type: integer
                  soak:
                    description: How long they stay healthy before the others follow, such as `30m`.
                    type: string
                type: object
              drain:
                description: What a drain waits for, and for how long.
                properties:
                  mode:
                    description: "`Auto` (the default) drains any node but a cluster's only one. With `Never`, pods stay through a reboot. Or `Always`."
                    enum:
                    - Auto
                    - Always
                    - Never
                    type: string
                  timeout:
                    description: After this long, such as `2h`, the node is uncordoned, and the others go first.
                    type: string
                  waitForPods:
                    description: >-
                      Pods with these labels are never evicted. Their node waits, cordoned, for them
                      to end.
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                type: object
              gates:
                description: Any sample, or an error, holds the next node and the soak.
                items:
                  description: Something beyond the node that must be quiet.
                  properties:
                    name:
                      description: What statuses call it.
                      type: string
                    prometheus:
                      description: Its query.
                      properties:
                        query:
                          description: PromQL that gives no sample while all is well.
                          type: string
                        secretName:
                          description: >-
                            A Secret of the operator's namespace, with a bearer `token`, the server's
                            `ca.crt`, or both.
                          type: string
                        url:
                          description: The server, such as `http://prometheus.monitoring:9090`.
                          type: string
                      required:
                      - query
                      - url
                      type: object
                  required:
                  - name
                  - prometheus
                  type: object
                maxItems: 10
                type: array
              health:
                description: What healthy means, besides Ready.
                properties:
                  namespaces:
                    description: Only pods in these namespaces count. With none, all do.
                    items:
                      type: string
                    type: array
                  nodeConditions:
                    description: Conditions of the Node.
                    items:
                      description: A condition of a healthy Node.
                      properties:
                        status:
                          description: "`\"True\"` (the default) or `\"False\"`."
                          type: string
                        type:
                          description: Its type.
                          type: string
                      required:
                      - type
                      type: object
                    type: array
                  pods:
                    description: >-
                      Pods with these labels are Ready again, if their workload had one Ready on the
                      node before its turn.
                    properties:
                      matchExpressions:
                        description: >-
                          matchExpressions is a list of label selector requirements. The requirements are
                          ANDed.
                        items:
                          description: >-
                            A label selector requirement is a selector that contains values, a key, and an
                            operator that relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector applies to.
                              type: string
                            operator:
                              description: >-
                                operator represents a key's relationship to a set of values. Valid operators
                                are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: >-
                                values is an array of string values. If the operator is In or NotIn, the values
                                array must be non-empty. If the operator is Exists or DoesNotExist, the values
                                array must be empty. This array is replaced during a strategic merge patch.
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: >-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the
                          matchLabels map is equivalent to an element of matchExpressions, whose key field is
                          "key", the operator is "In", and the values array contains only "value". The
                          requirements are ANDed.
                        type: object
                    type: object
                  timeout:
                    description: >-
                      A node that is unhealthy this long after its change has failed. The default is
                      `15m`.
                    type: string
                type: object
              hooks:
                description: Jobs that run in each node's turn.
                properties:
                  afterChange:
                    description: It runs once the node is healthy again. If it fails, the change has failed.
                    type: string
                  beforeDrain:
                    description: The node is neither cordoned nor drained before this has succeeded.
                    type: string
                  timeout:
                    description: A Job that takes longer has failed. The default is `10m`.
                    type: string
                type: object
              nodeDisruptionPolicy:
                description: What a change of a file or a unit takes in place of a reboot.
                properties:
                  files:
                    description: >-
                      A file takes the entry with the longest path that is its own or a folder above
                      it.
                    items:
                      description: What a change below one path takes.
                      properties:
                        actions:
                          description: In order.
                          items:
                            description: One thing that a change takes.
                            properties:
                              reload:
                                description: For `Reload`.
                                properties:
                                  serviceName:
                                    description: Such as `example.service`.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: For `Restart`.
                                properties:
                                  serviceName:
                                    description: Such as `example.service`.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: "`None` and `Reboot` stand alone."
                                enum:
                                - None
                                - Drain
                                - DaemonReload
                                - Reload
                                - Restart
                                - Reboot
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 10
                          type: array
                        path:
                          description: A file or a folder.
                          type: string
                      required:
                      - actions
                      - path
                      type: object
                    maxItems: 50
                    type: array
                  units:
                    description: A drop-in counts as its unit.
                    items:
                      description: What a change of one unit takes.
                      properties:
                        actions:
                          description: In order.
                          items:
                            description: One thing that a change takes.
                            properties:
                              reload:
                                description: For `Reload`.
                                properties:
                                  serviceName:
                                    description: Such as `example.service`.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              restart:
                                description: For `Restart`.
                                properties:
                                  serviceName:
                                    description: Such as `example.service`.
                                    type: string
                                required:
                                - serviceName
                                type: object
                              type:
                                description: "`None` and `Reboot` stand alone."
                                enum:
                                - None
                                - Drain
                                - DaemonReload
                                - Reload
                                - Restart
                                - Reboot
                                type: string
                            required:
                            - type
                            type: object
                          maxItems: 10
                          type: array
                        name:
                          description: Such as `example.service`.
                          type: string
                      required:
                      - actions
                      - name
                      type: object
                    maxItems: 50
                    type: array
                type: object
              notify:
                description: The webhook that is told when a rollout starts, stalls, fails or is done.
                properties:
                  secretName:
                    description: A Secret of the operator's namespace, whose key `url` is sent JSON with `text`.
                    type: string
                required:
                - secretName
                type: object
              onFailure:
                description: >-
                  After a failure, `Stop` (the default) changes no further node. `Revert` also
                  takes the changed nodes back to the stable revision, whole.
                enum:
                - Stop
                - Revert
                type: string
              reboot:
                description: When hosts ask for a reboot, and how long one may take.
                properties:
                  timeout:
                    description: >-
                      How long a node may take to come back. The default is the Helm value
                      `operator.rebootTimeout`.
                    type: string
                  whenFileExists:
                    description: >-
                      A host that gets this file is rebooted once. Debian and Ubuntu write
                      `/var/run/reboot-required`.
                    type: string
                type: object
              soak:
                description: >-
                  How long each node stays healthy before the next may take its place, such as
                  `2m`.
                type: string
              topology:
                description: >-
                  Limits on the nodes that are unavailable in each zone, rack or the like. Those
                  of every pool count.
                items:
                  description: A limit on the failure domains of one label.
                  properties:
                    key:
                      description: The label of Nodes. A node without it is a domain of its own.
                      type: string
                    maxDomains:
                      description: How many domains may have unavailable nodes.
                      format: int32
                      minimum: 1.0
                      type: integer
                    maxPerDomain:
                      description: How many nodes of one domain may be unavailable.
                      format: int32
                      minimum: 1.0
                      type: integer
                  required:
                  - key
                  type: object
                maxItems: 10
                type: array
              trialBoot:
                description: "Whether new kernel arguments are first booted once, so that a host falls back by itself: `Auto` (the default) where that is safe, `Required` or `Never`."
                enum:
                - Auto
                - Required
                - Never
                type: string
              windows:
                description: >-
                  A drain or a restart starts only inside one of these. With none, it starts at
                  any time.
                items:
                  description: A time of the week.
                  properties:
                    days:
                      description: The days on which it starts, such as `Sat` or `Saturday`. With none, every day.
                      items:
                        type: string
                      type: array
                    end:
                      description: >-
                        If it is not later than the start, it is on the next day. The default is
                        midnight.
                      type: string
                    start:
                      description: Such as `"22:00"`. The default is midnight.
                      type: string
                    timeZone:
                      description: Such as `Europe/Berlin`. The default is UTC.
                      type: string
                  type: object
                maxItems: 100
                type: array
            type: object
          status:
            default: {observedGeneration: -1}
            description: How far the rollouts under a policy have come.
            properties:
              conditions:
                description: "`Valid`. `Ready`, `Reconciling` and `Stalled` say the same to GitOps tools."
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
              pools:
                description: The pools that it serves.
                items:
                  description: How far one pool has come. Its PoolRollout is the record; this only shows it.
                  properties:
                    canarySoaks:
                      description: The changes whose canaries are all healthy, and are waiting out `canary.soak`.
                      items:
                        description: When a soak ends.
                        properties:
                          nodes:
                            description: The nodes that are being watched.
                            items:
                              type: string
                            type: array
                          section:
                            description: The section of the NodeState that has changed.
                            enum:
                            - boot
                            - runtime
                            - kubelet
                            - controlPlane
                            - reboot
                            type: string
                          until:
                            description: The end, provided that they stay healthy and the operator keeps running.
                            format: date-time
                            type: string
                        required:
                        - nodes
                        - section
                        - until
                        type: object
                      type: array
                    failures:
                      description: The failure that has stopped a change.
                      items:
                        description: A change that has failed on a node.
                        properties:
                          message:
                            description: What happened.
                            type: string
                          node:
                            description: The node.
                            type: string
                          revision:
                            description: The number of the pool's revision.
                            type: string
                          section:
                            description: The section of the NodeState.
                            enum:
                            - boot
                            - runtime
                            - kubelet
                            - controlPlane
                            - reboot
                            type: string
                        required:
                        - message
                        - node
                        - revision
                        - section
                        type: object
                      type: array
                    goodKernelArguments:
                      description: The kernel arguments of its stable revision.
                      items:
                        type: string
                      type: array
                    name:
                      description: The pool.
                      type: string
                    nextWindow:
                      description: "While no window is open: when the next one opens."
                      format: date-time
                      type: string
                    passed:
                      description: "Of a status that was stored before pools had revisions: the sections that had passed their canaries."
                      items:
                        type: string
                      type: array
                    soaks:
                      description: The healthy nodes that are waiting out `soak`.
                      items:
                        description: When a soak ends.
                        properties:
                          nodes:
                            description: The nodes that are being watched.
                            items:
                              type: string
                            type: array
                          section:
                            description: The section of the NodeState that has changed.
                            enum:
                            - boot
                            - runtime
                            - kubelet
                            - controlPlane
                            - reboot
                            type: string
                          until:
                            description: The end, provided that they stay healthy and the operator keeps running.
                            format: date-time
                            type: string
                        required:
                        - nodes
                        - section
                        - until
                        type: object
                      type: array
                    unhealthy:
                      description: The nodes that are being watched after a change, and are not healthy.
                      items:
                        description: A changed node that is not as healthy as the policy asks.
                        properties:
                          failsAt:
                            description: When the change fails, if the node is still not healthy.
                            format: date-time
                            type: string
                          message:
                            description: What is wrong with it.
                            type: string
                          node:
                            description: The node.
                            type: string
                        required:
                        - failsAt
                        - message
                        - node
                        type: object
                      type: array
                  required:
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        title: RolloutPolicy
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
