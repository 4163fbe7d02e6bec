{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "hostreports.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: hostreports.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: HostReport
    plural: hostreports
    singular: hostreport
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.bootLoader
      name: Loader
      type: string
    - jsonPath: .spec.distribution
      name: Distribution
      type: string
    - jsonPath: .spec.managedArguments
      name: Arguments
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What the host of the Node with this name runs and supports, written by its
          applier.
        properties:
          spec:
            description: >-
              What one host runs and what its applier can change. Only the command line reads
              it.
            properties:
              bootID:
                description: The boot that this report describes.
                type: string
              bootLoader:
                description: The boot loader that the applier has found.
                type: string
              cgroupMode:
                description: The cgroup version that the host runs.
                enum:
                - v1
                - v2
                - ""
                type: string
              distribution:
                description: The Kubernetes distribution whose files the applier looks for.
                type: string
              failedRevision:
                description: The revision of `boot` that the last reboot was for, if it has not taken effect.
                type: string
              failure:
                description: Why the host cannot be examined. The applier then changes nothing.
                type: string
              hostFiles:
                description: >-
                  The digest of the files and units that the host has booted with, if there are
                  any.
                type: string
              kubelet:
                description: What decides whether the kubelet starts with other settings.
                properties:
                  cpus:
                    description: The CPUs that are online.
                    type: string
                  numaNodes:
                    description: The numbers of its NUMA nodes.
                    items:
                      format: int64
                      type: integer
                    type: array
                  overrides:
                    default: {}
                    description: The fields that its flags and later drop-ins set, which win over nodesmith's.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  own:
                    default: {}
                    description: >-
                      The fields of its files without nodesmith's, but for those that reach the
                      cluster.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              kubeletFile:
                description: The file in which the applier sets the kubelet's fields.
                type: string
              managedArguments:
                description: The running kernel's arguments that nodesmith added, without quotes.
                items:
                  type: string
                type: array
              memoryBytes:
                description: The host's memory, in bytes.
                format: int64
                type: integer
              noTrialBoot:
                description: Why the boot loader cannot safely boot an entry once.
                type: string
              originalArguments:
                description: The running kernel's arguments that are not nodesmith's, without quotes.
                items:
                  type: string
                type: array
              originalCgroupMode:
                description: The cgroup version that the host boots into without nodesmith's arguments.
                enum:
                - v1
                - v2
                - ""
                type: string
              pool:
                description: The pool that the last reboot was for.
                type: string
              rebootingInto:
                description: "Set while a reboot is under way: the arguments that nodesmith has added for it."
                items:
                  type: string
                type: array
              recentMoves:
                description: >-
                  The revision of each reboot in the last day that was for another pool than the
                  one before.
                items:
                  type: string
                type: array
              sealedDisk:
                description: "Set if other kernel arguments would leave an encrypted disk locked: which, and why."
                type: string
              trial:
                description: >-
                  Set while a trial boot is `Running` unconfirmed, and after the host `FellBack`
                  from one.
                enum:
                - Planned
                - Running
                - FellBack
                type: string
              unsupported:
                additionalProperties:
                  type: string
                description: >-
                  Why the applier cannot change a section of the NodeState here, by the section's
                  name.
                type: object
            type: object
        required:
        - spec
        title: HostReport
        type: object
    served: true
    storage: true
{{- end }}
