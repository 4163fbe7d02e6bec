{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "hostconfigs.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: hostconfigs.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: HostConfig
    plural: hostconfigs
    singular: hostconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].reason
      name: Reason
      type: string
    - jsonPath: .status.nodeCount
      name: Nodes
      type: integer
    - jsonPath: .status.updatedNodeCount
      name: Updated
      type: integer
    - jsonPath: .spec.priority
      name: Priority
      priority: 1
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Settings for the hosts of the nodes that it selects. All that select a node add
          up, on top of its MachineConfigs and its profile.
        properties:
          spec:
            description: What some nodes should have.
            properties:
              files:
                description: Files to write.
                items:
                  description: One file.
                  properties:
                    content:
                      description: Its text. A file has either this or `contentFrom`.
                      type: string
                    contentFrom:
                      description: Where its contents are, in the operator's namespace.
                      properties:
                        configMapKeyRef:
                          description: Of a ConfigMap.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                        secretKeyRef:
                          description: Of a Secret.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The object's name.
                              type: string
                          required:
                          - key
                          - name
                          type: object
                      type: object
                    group:
                      description: Its group, by name or number. The default is root.
                      type: string
                    mode:
                      description: >-
                        In octal and in quotes. The default is `"0644"`, or `"0600"` for contents from
                        a Secret.
                      pattern: ^0?[0-7]{3}$
                      type: string
                    onChange:
                      description: >-
                        What a change of it takes in place of a reboot. `[]` is nothing. Left out, a
                        table of known paths decides.
                      items:
                        description: >-
                          One thing that a change of a HostConfig's file takes. It has one of the two
                          fields.
                        properties:
                          reload:
                            description: A unit to reload.
                            type: string
                          restart:
                            description: A unit to restart.
                            type: string
                        type: object
                      maxItems: 10
                      type: array
                    path:
                      description: It is absolute.
                      pattern: ^/
                      type: string
                    user:
                      description: Its owner, by name or number. The default is root.
                      type: string
                  required:
                  - path
                  type: object
                maxItems: 1000
                type: array
              hugePages:
                description: Huge pages, reserved at boot.
                items:
                  description: Huge pages of one size.
                  properties:
                    amount:
                      description: >-
                        A share of each node's own memory, such as `25%`, or a quantity of memory, such
                        as `8Gi`.
                      pattern: ^(0|[0-9]+(\.[0-9]+)?(%|[KMGT]i))$
                      type: string
                    size:
                      description: Such as `2Mi` or `1Gi`.
                      pattern: ^[0-9]+[KMG]i$
                      type: string
                  required:
                  - amount
                  - size
                  type: object
                type: array
              kernelArguments:
                description: Each replaces an argument of the same name from a MachineConfig or a profile.
                items:
                  type: string
                type: array
              kubelet:
                description: Fields of a KubeletConfiguration.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              modules:
                description: Kernel modules.
                properties:
                  blacklist:
                    description: These are not loaded for a device. It takes a reboot.
                    items:
                      type: string
                    type: array
                  load:
                    description: These are loaded at once, and at each boot.
                    items:
                      type: string
                    type: array
                  options:
                    additionalProperties:
                      type: string
                    description: "By module, such as `ib_core: netns_mode=0`. It takes a reboot."
                    type: object
                type: object
              nodeSelector:
                description: The nodes that get it. `{}` is every node.
                not:
                  not:
                    anyOf:
                    - maxProperties: 1
                      required:
                      - matchLabels
                    - maxProperties: 1
                      required:
                      - matchExpressions
                    - maxProperties: 2
                      required:
                      - matchExpressions
                      - matchLabels
                    - maxProperties: 0
                properties:
                  matchExpressions:
                    description: Requirements that its labels must meet.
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
                    description: Labels that a node must have.
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              priority:
                description: >-
                  Where two HostConfigs differ on one setting, the higher wins. At equal priority
                  that is a conflict.
                format: int32
                type: integer
              sysctls:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: By name, such as `vm.swappiness`.
                maxProperties: 1000
                type: object
              sysfs:
                additionalProperties:
                  x-kubernetes-int-or-string: true
                description: By path below `/sys`.
                maxProperties: 1000
                type: object
              units:
                description: >-
                  Units of systemd. A change of one takes a reboot, unless the pool's
                  `nodeDisruptionPolicy` names it.
                items:
                  description: One unit of systemd.
                  properties:
                    content:
                      description: The text of its file. Left out, the host's own stays.
                      type: string
                    enabled:
                      description: Whether it starts at boot. Left out, that stays as the host has it.
                      type: boolean
                    name:
                      description: Such as `example.service`.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
            required:
            - nodeSelector
            type: object
          status:
            default: {observedGeneration: -1}
            description: How far a HostConfig has come.
            properties:
              conditions:
                description: "`Ready` means in effect on every node that it selects. `Reconciling` is true on the way there, and `Stalled` if that needs a person."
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
              copies:
                additionalProperties:
                  type: string
                description: >-
                  For each `contentFrom`, the Secret in which the operator keeps its present
                  contents.
                type: object
              nodeCount:
                default: 0
                description: The nodes that it selects.
                format: int32
                type: integer
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              updatedNodeCount:
                default: 0
                description: Those of them on which it is in effect as it stands.
                format: int32
                type: integer
              warnings:
                description: What blocks nothing, but may surprise.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: HostConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
