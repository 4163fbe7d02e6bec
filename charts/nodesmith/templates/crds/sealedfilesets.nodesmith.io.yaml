{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "sealedfilesets.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: sealedfilesets.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: SealedFileSet
    plural: sealedfilesets
    singular: sealedfileset
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Encrypted files and units. Only the nodes that get them are given the key. Only
          the operator writes it.
        properties:
          spec:
            description: A set of files and units, stored once for all the nodes that get it.
            properties:
              content:
                description: Compressed and encrypted, in base64.
                type: string
            required:
            - content
            type: object
        required:
        - spec
        title: SealedFileSet
        type: object
    served: true
    storage: true
{{- end }}
