{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "sharedfeatures.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: sharedfeatures.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: SharedFeature
    plural: sharedfeatures
    singular: sharedfeature
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          A part of many NodeFeatures, stored once. Its name is the SHA-256 of its
          content, and it counts only if that is so.
        properties:
          spec:
            description: A part of a NodeFeature's spec that many nodes have alike.
            properties:
              content:
                description: The JSON of a NodeFeature's spec with one feature, or with the labels.
                type: string
            required:
            - content
            type: object
        required:
        - spec
        title: SharedFeature
        type: object
    served: true
    storage: true
{{- end }}
