{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "nodetunings.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodetunings.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: NodeTuning
    plural: nodetunings
    singular: nodetuning
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Valid')].status
      name: Valid
      type: string
    - jsonPath: .status.conditions[?(@.type=='Degraded')].status
      name: Degraded
      type: string
    - jsonPath: .status.pools[0].name
      name: Pool
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Tuning profiles and where they apply, with the spec of OpenShift's Tuned.
          Whoever may write one is root on its nodes.
        properties:
          spec:
            description: TuneD profiles, and the rules that choose one for each node.
            properties:
              managementState:
                description: "`Managed` (the default) and `Force` act. `Unmanaged` leaves this object's MachineConfigs as they are. `Removed` withdraws them, as deleting the object would."
                enum:
                - Managed
                - Unmanaged
                - Force
                - Removed
                type: string
              onDrift:
                description: "What happens when something else changes a sysctl or a file under `/sys` that one of these rules has set: `Report` (the default) fails the node, and `Reapply` sets it again."
                enum:
                - Report
                - Reapply
                type: string
              profile:
                description: Profiles. Any NodeTuning can include or recommend them.
                items:
                  description: A named profile.
                  properties:
                    data:
                      description: The text, in TuneD's profile language.
                      type: string
                    name:
                      description: The name by which it is recommended or included.
                      minLength: 1
                      type: string
                  required:
                  - data
                  - name
                  type: object
                type: array
              recommend:
                description: >-
                  Rules that choose a profile. Among those of all NodeTunings, the first that
                  fits a node wins.
                items:
                  description: >-
                    A rule that chooses a profile. With neither `match` nor `machineConfigLabels`
                    it fits every node.
                  properties:
                    machineConfigLabels:
                      additionalProperties:
                        type: string
                      description: >-
                        Fits the nodes of the pool whose `machineConfigSelector` accepts these labels.
                        The profile's kernel arguments become a MachineConfig with these labels.
                      type: object
                    match:
                      description: Fits a node when any item does. A node chosen this way gets no MachineConfig.
                      items:
                        description: A test of a label of a node, or of any pod on it.
                        properties:
                          label:
                            description: The label's name.
                            type: string
                          match:
                            description: Further items of this form, of which one must fit as well.
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          type:
                            description: "Whose label it is: `node` (the default) or `pod`."
                            enum:
                            - node
                            - pod
                            type: string
                          value:
                            description: The value that it must have. Left out, any value fits.
                            type: string
                        required:
                        - label
                        type: object
                      type: array
                    operand:
                      description: Options of the TuneD daemon, accepted so that a Tuned applies unchanged.
                      properties:
                        debug:
                          description: Has no effect.
                          type: boolean
                        tunedConfig:
                          description: Global TuneD settings.
                          properties:
                            reapply_sysctl:
                              description: >-
                                Whether the host's `sysctl.d` wins over the profile. Left out, it wins over
                                stock values only.
                              type: boolean
                          type: object
                        verbosity:
                          description: Has no effect.
                          format: int64
                          type: integer
                      type: object
                    priority:
                      description: Lower numbers are tried first. Ties go by NodeTuning name, then by position.
                      format: int64
                      minimum: 0.0
                      type: integer
                    profile:
                      description: The profile's name.
                      minLength: 1
                      type: string
                  required:
                  - priority
                  - profile
                  type: object
                type: array
            type: object
          status:
            default: {observedGeneration: -1}
            description: What became of a NodeTuning.
            properties:
              conditions:
                description: "`Valid` is about the object's own text. `Degraded` is true while a pool that it bears on cannot be given its arguments, or while it fails on a node. `Ready`, `Reconciling` and `Stalled` are for GitOps tools."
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              pools:
                description: The pools whose profile this object chooses.
                items:
                  description: The tuning of one pool.
                  properties:
                    kernelArguments:
                      description: >-
                        The arguments in the MachineConfig. While the pool is held up, these are the
                        last good ones.
                      items:
                        type: string
                      type: array
                    machineConfig:
                      description: The MachineConfig's name, if there is one.
                      type: string
                    name:
                      description: The MachineConfigPool's name.
                      type: string
                    nodeCount:
                      description: The number of nodes in the pool.
                      format: int32
                      type: integer
                    profile:
                      description: The chosen profile.
                      type: string
                  required:
                  - name
                  - nodeCount
                  - profile
                  type: object
                type: array
              warnings:
                description: >-
                  Things that block nothing but may surprise, such as sections that are not
                  carried out.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: NodeTuning
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
