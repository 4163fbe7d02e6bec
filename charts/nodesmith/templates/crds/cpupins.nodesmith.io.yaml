{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "cpupins.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: cpupins.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: CpuPin
    plural: cpupins
    singular: cpupin
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The CPU facts behind the kernel arguments of the Node with this name. Only the
          operator writes it.
        properties:
          spec:
            description: >-
              The CPUs that a node had when its pool's kernel arguments were worked out.
              Arguments such as `nosmt` hide some of them, and must not feed back.
            properties:
              cores:
                additionalProperties:
                  type: string
                description: >-
                  The attributes of the feature `nodesmith.cores`, if the profile reserves a
                  number of cores.
                type: object
              facts:
                additionalProperties:
                  type: string
                default: {}
                description: The attributes of the feature `nodesmith.cpu`.
                type: object
              offlined:
                description: The CPUs that the profile has taken offline.
                type: string
              profile:
                default: ""
                description: The digest of the profile's text.
                type: string
            type: object
        required:
        - spec
        title: CpuPin
        type: object
    served: true
    storage: true
{{- end }}
