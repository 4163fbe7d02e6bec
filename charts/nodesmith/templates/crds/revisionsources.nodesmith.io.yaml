{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "revisionsources.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: revisionsources.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: RevisionSource
    plural: revisionsources
    singular: revisionsource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.name
      name: Object
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          An object as a PoolRevision has frozen it. It is as secret as that object. Only
          the operator writes it.
        properties:
          spec:
            description: One version of one object. It never changes, and is named after its digest.
            properties:
              content:
                description: Its spec and the annotations that count, as JSON.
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
              name:
                description: Its name.
                type: string
            required:
            - content
            - kind
            - name
            type: object
        required:
        - spec
        title: RevisionSource
        type: object
    served: true
    storage: true
{{- end }}
