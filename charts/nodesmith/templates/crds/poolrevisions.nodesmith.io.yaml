{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "poolrevisions.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: poolrevisions.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: PoolRevision
    plural: poolrevisions
    singular: poolrevision
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The objects that a pool's nodes take their settings from, as they were at one
          moment. Only the operator writes it.
        properties:
          spec:
            description: >-
              The versions of all objects that bear on a pool. It never changes, and is named
              after its digest.
            properties:
              sources:
                description: By kind, and then by name.
                items:
                  description: One version of one object, and the part that it plays in a pool.
                  properties:
                    argumentsAs:
                      description: >-
                        The name under which the profile's kernel arguments take their place among the
                        MachineConfigs.
                      type: string
                    digest:
                      description: The name of its RevisionSource.
                      type: string
                    goesFirst:
                      description: Whether a MachineConfig has the role `worker`, which puts it before the others.
                      type: boolean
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
                    name:
                      description: Its name.
                      type: string
                    ownRules:
                      description: The positions of the rules whose `machineConfigLabels` lead to this pool.
                      items:
                        format: uint32
                        minimum: 0.0
                        type: integer
                      type: array
                    workerRules:
                      description: >-
                        The positions of those that lead to the pool `worker`, and so fit a node that
                        it selects too.
                      items:
                        format: uint32
                        minimum: 0.0
                        type: integer
                      type: array
                  required:
                  - digest
                  - kind
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        title: PoolRevision
        type: object
    served: true
    storage: true
{{- end }}
