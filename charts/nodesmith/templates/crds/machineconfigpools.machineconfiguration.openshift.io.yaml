{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and (include "nodesmith.wantsMachineConfigAPI" .) (include "nodesmith.mayInstallCRD" (list . "machineconfigpools.machineconfiguration.openshift.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: machineconfigpools.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfigPool
    plural: machineconfigpools
    shortNames:
    - mcp
    singular: machineconfigpool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.configuration.name
      name: Config
      type: string
    - jsonPath: .status.conditions[?(@.type=='Updated')].status
      name: Updated
      type: string
    - jsonPath: .status.conditions[?(@.type=='Updating')].status
      name: Updating
      type: string
    - jsonPath: .status.conditions[?(@.type=='Degraded')].status
      name: Degraded
      type: string
    - jsonPath: .status.machineCount
      name: MachineCount
      type: integer
    - jsonPath: .status.readyMachineCount
      name: ReadyMachineCount
      type: integer
    - jsonPath: .status.updatedMachineCount
      name: UpdatedMachineCount
      type: integer
    - jsonPath: .status.degradedMachineCount
      name: DegradedMachineCount
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: "Nodes that share their MachineConfigs: a subset of OpenShift's API."
        properties:
          spec:
            description: Which nodes take which MachineConfigs.
            properties:
              machineConfigSelector:
                description: The pool's MachineConfigs. An absent or empty selector matches none.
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
              maxUnavailable:
                description: "How many nodes may be unavailable during a rollout: a number or a percentage, at least 1."
                x-kubernetes-int-or-string: true
              nodeSelector:
                description: The pool's nodes. An absent or empty selector matches none.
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
              paused:
                description: While true, no further node is given a new configuration.
                type: boolean
            type: object
          status:
            default: {{ if .Values.applier.enabled }}{observedGeneration: -1}{{ else }}null{{ end }}
            description: The progress of a pool's rollout.
            properties:
              conditions:
                description: "`Updated`, `Updating`, `Degraded`, `NodeDegraded`, `RenderDegraded` and `Rebooting`. `Ready`, `Reconciling` and `Stalled` are for GitOps tools."
                items:
                  description: A condition as OpenShift's pools have it, with every field optional.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and how to fix it.
                      type: string
                    observedGeneration:
                      description: The generation that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: A fixed word for the cause.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                type: array
              configuration:
                description: The configuration that every node has reached.
                properties:
                  name:
                    description: "`rendered-<pool>-<hash>`."
                    type: string
                  source:
                    description: The MachineConfigs that went into it, in order.
                    items:
                      description: A MachineConfig that went into a pool's configuration.
                      properties:
                        apiVersion:
                          description: Its API version.
                          type: string
                        kind:
                          description: Its kind.
                          type: string
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                type: object
              degradedMachineCount:
                description: Nodes on which the configuration failed.
                format: int32
                type: integer
              machineCount:
                description: Nodes in the pool.
                format: int32
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              readyMachineCount:
                description: Updated nodes that are ready.
                format: int32
                type: integer
              unavailableMachineCount:
                description: Nodes that are updating, cordoned or not ready.
                format: int32
                type: integer
              updatedMachineCount:
                description: Nodes that run the wanted configuration.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: MachineConfigPool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
