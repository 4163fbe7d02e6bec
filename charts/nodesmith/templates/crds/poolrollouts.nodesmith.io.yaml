{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "poolrollouts.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: poolrollouts.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: PoolRollout
    plural: poolrollouts
    singular: poolrollout
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.stage
      name: Stage
      type: string
    - jsonPath: .spec.stable.number
      name: Stable
      type: integer
    - jsonPath: .spec.target.number
      name: Target
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The revisions of the MachineConfigPool with this name. Only the operator writes
          it; `nodesmith rollout` steers it.
        properties:
          spec:
            description: >-
              What a pool runs, ran and has failed on. It is all in the spec, so that a
              backup keeps it.
            properties:
              attempt:
                default: {}
                description: What is on record of the target's trial.
                properties:
                  canaries:
                    description: The nodes that get it first.
                    items:
                      description: A node that gets a revision first.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        uid:
                          description: The UID of its Node, so that one which is made again does not pass for it.
                          type: string
                      required:
                      - name
                      - uid
                      type: object
                    type: array
                  failure:
                    description: Why it has stopped.
                    properties:
                      kind:
                        description: >-
                          The node is `Broken`, is `Silent`, has `Refused` the change, or its Node has
                          `Vanished`. Only the first and the last make a pool go back.
                        enum:
                        - Broken
                        - Silent
                        - Refused
                        - Vanished
                        type: string
                      message:
                        description: What was seen.
                        type: string
                      node:
                        description: The node.
                        type: string
                    required:
                    - kind
                    - message
                    - node
                    type: object
                  hasPassedCanaries:
                    description: Whether they have passed.
                    type: boolean
                  passedOver:
                    description: The nodes that were to be canaries, and whose appliers did not answer.
                    items:
                      type: string
                    type: array
                  skipped:
                    description: The nodes that `nodesmith rollout skip` has left out.
                    items:
                      type: string
                    type: array
                  skipsSoak:
                    description: "Set by `nodesmith rollout promote`: healthy canaries need not finish their soak, and are approved."
                    type: boolean
                  skipsWindow:
                    description: Set by `nodesmith rollout promote --now`.
                    type: boolean
                type: object
              firstTries:
                description: >-
                  The profiles that labels have given to one node first, and that have not passed
                  there.
                items:
                  description: >-
                    A node that is or was the first of its pool to try some settings that need no
                    reboot.
                  properties:
                    hasFailed:
                      description: Whether they have broken the node.
                      type: boolean
                    isRetried:
                      description: Set by `nodesmith rollout retry`, which lets another node try them.
                      type: boolean
                    node:
                      description: The Node's name.
                      type: string
                    settings:
                      description: The digest of the settings.
                      type: string
                  required:
                  - node
                  - settings
                  type: object
                type: array
              history:
                description: The last ten revisions and the stable one, the oldest first.
                items:
                  description: One revision in a pool's history.
                  properties:
                    base:
                      description: The PoolRevision that `changes` and `settings` compare it with.
                      type: string
                    changes:
                      description: The first objects that differ.
                      items:
                        description: An object that a revision adds, edits or removes.
                        properties:
                          change:
                            description: "`added`, `edited`, `removed`, or `moved` if only the way in which it bears on the pool has changed."
                            type: string
                          kind:
                            description: Its kind. `Imported` holds what hosts ran before their pool had revisions.
                            enum:
                            - MachineConfig
                            - NodeTuning
                            - PerformanceProfile
                            - KubeletConfig
                            - NodeConfig
                            - HostConfig
                            - Imported
                            type: string
                          manager:
                            description: The field manager that last wrote its spec.
                            type: string
                          name:
                            description: Its name.
                            type: string
                        required:
                        - change
                        - kind
                        - name
                        type: object
                      type: array
                    failure:
                      description: What it has failed on.
                      properties:
                        kind:
                          description: >-
                            The node is `Broken`, is `Silent`, has `Refused` the change, or its Node has
                            `Vanished`. Only the first and the last make a pool go back.
                          enum:
                          - Broken
                          - Silent
                          - Refused
                          - Vanished
                          type: string
                        message:
                          description: What was seen.
                          type: string
                        node:
                          description: The node.
                          type: string
                      required:
                      - kind
                      - message
                      - node
                      type: object
                    id:
                      description: The name of its PoolRevision.
                      type: string
                    number:
                      description: Its number in the pool's history.
                      format: uint32
                      minimum: 0.0
                      type: integer
                    outcome:
                      description: How it has ended.
                      enum:
                      - InProgress
                      - Succeeded
                      - Failed
                      - Reverted
                      - Undone
                      - Withdrawn
                      - Superseded
                      type: string
                    settings:
                      description: The first settings that differ, in words.
                      items:
                        type: string
                      type: array
                    time:
                      description: When it was made.
                      format: date-time
                      type: string
                    trace:
                      description: The trace of the edit, as a W3C `traceparent`.
                      type: string
                    wasStable:
                      description: Whether the pool has ever run it well, so that it can go back to it.
                      type: boolean
                  required:
                  - base
                  - id
                  - number
                  - outcome
                  - time
                  type: object
                type: array
              leftOut:
                description: The edits that the target does not have.
                items:
                  description: >-
                    An edit that stays out of a pool's revisions, which keep an earlier version of
                    its object.
                  properties:
                    digest:
                      description: The name that its RevisionSource has, or would have.
                      type: string
                    kind:
                      description: Its kind. `Imported` holds what hosts ran before their pool had revisions.
                      enum:
                      - MachineConfig
                      - NodeTuning
                      - PerformanceProfile
                      - KubeletConfig
                      - NodeConfig
                      - HostConfig
                      - Imported
                      type: string
                    message:
                      description: The cause.
                      type: string
                    name:
                      description: Its name.
                      type: string
                    reason:
                      description: It is `Invalid`, has `Failed`, was `Undone`, or is `WaitingForWindow`.
                      enum:
                      - Invalid
                      - Failed
                      - Undone
                      - WaitingForWindow
                      type: string
                    spec_digest:
                      description: "Set if the edit stays out whatever its Secrets and ConfigMaps come to hold: the digest of its spec."
                      type: string
                    version:
                      description: Identifies the edit. It is empty for a deletion.
                      type: string
                    withdrawn:
                      description: Set while the object is deleted. If it is made again as it was, it stays out.
                      type: boolean
                  required:
                  - kind
                  - message
                  - name
                  - reason
                  - version
                  type: object
                type: array
              paused:
                description: Set by `nodesmith rollout pause`.
                type: boolean
              policy:
                description: >-
                  The RolloutPolicy that governs the pool. If it is deleted, the pool waits for
                  the prune delay.
                type: string
              policySpec:
                description: >-
                  That policy's spec. It goes on governing the removal of objects that were
                  deleted along with it.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reboots:
                description: "The reboots that were asked for: those that are not over and the last ten that are, the oldest first."
                items:
                  description: Reboots that were asked for together, and share their canaries.
                  properties:
                    canaries:
                      description: The nodes that go first.
                      items:
                        type: string
                      type: array
                    cause:
                      description: "`nodesmith reboot` has made a `Request`, or the hosts have their `Sentinel` file."
                      enum:
                      - Request
                      - Sentinel
                      type: string
                    failure:
                      description: What has stopped the pool's reboots.
                      properties:
                        kind:
                          description: >-
                            The node is `Broken`, is `Silent`, has `Refused` the change, or its Node has
                            `Vanished`. Only the first and the last make a pool go back.
                          enum:
                          - Broken
                          - Silent
                          - Refused
                          - Vanished
                          type: string
                        message:
                          description: What was seen.
                          type: string
                        node:
                          description: The node.
                          type: string
                      required:
                      - kind
                      - message
                      - node
                      type: object
                    hasPassedCanaries:
                      description: Whether they have passed.
                      type: boolean
                    nodes:
                      additionalProperties:
                        type: string
                      default: {}
                      description: >-
                        Each node, with the boot that is to end. A round that is over keeps the first
                        100.
                      type: object
                    outcome:
                      description: How it has ended.
                      enum:
                      - InProgress
                      - Succeeded
                      - Failed
                      - Reverted
                      - Undone
                      - Withdrawn
                      - Superseded
                      type: string
                    skipsSoak:
                      description: Set by `nodesmith rollout promote`.
                      type: boolean
                    skipsWindow:
                      description: Set by `--now`.
                      type: boolean
                    time:
                      description: When the first was asked for.
                      format: date-time
                      type: string
                  required:
                  - cause
                  - outcome
                  - time
                  type: object
                type: array
              stable:
                description: The last revision that the pool ran well. It is left out if that is not known.
                properties:
                  id:
                    description: The name of its PoolRevision.
                    type: string
                  number:
                    description: Its number in the pool's history.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - id
                - number
                type: object
              stage:
                description: How far the target has come.
                enum:
                - Stable
                - Canary
                - Spreading
                - Failed
                - RollingBack
                type: string
              target:
                description: The revision that the pool's nodes are to have.
                properties:
                  id:
                    description: The name of its PoolRevision.
                    type: string
                  number:
                    description: Its number in the pool's history.
                    format: uint32
                    minimum: 0.0
                    type: integer
                required:
                - id
                - number
                type: object
            required:
            - stage
            - target
            type: object
        required:
        - spec
        title: PoolRollout
        type: object
    served: true
    storage: true
{{- end }}
