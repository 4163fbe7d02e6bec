{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and .Values.nfdAPI.install (include "nodesmith.mayInstallCRD" (list . "nodefeatures.nfd.k8s-sigs.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodefeatures.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeature
    plural: nodefeatures
    singular: nodefeature
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.labels.nfd\.node\.kubernetes\.io/node-name
      name: Node
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Facts about the node named by the label `nfd.node.kubernetes.io/node-name`.
        properties:
          spec:
            description: The facts and label requests that one publisher has for one node.
            properties:
              features:
                description: Facts that rules can match.
                properties:
                  attributes:
                    additionalProperties:
                      description: An attribute feature.
                      properties:
                        elements:
                          additionalProperties:
                            type: string
                          description: Values by name.
                          type: object
                      required:
                      - elements
                      type: object
                    description: Features whose elements have one value each.
                    type: object
                  flags:
                    additionalProperties:
                      description: A flag feature.
                      properties:
                        elements:
                          additionalProperties:
                            description: The empty value of a flag.
                            type: object
                          description: The names that are present.
                          type: object
                      required:
                      - elements
                      type: object
                    description: Features whose elements are names without a value.
                    type: object
                  instances:
                    additionalProperties:
                      description: An instance feature.
                      properties:
                        elements:
                          description: The instances, in the order that templates see them.
                          items:
                            description: One instance, such as a PCI device.
                            properties:
                              attributes:
                                additionalProperties:
                                  type: string
                                description: Values by name.
                                type: object
                            required:
                            - attributes
                            type: object
                          type: array
                      required:
                      - elements
                      type: object
                    description: Features that list things, such as devices, each with attributes of its own.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              labels:
                additionalProperties:
                  type: string
                description: Labels to put on the node.
                type: object
            type: object
        required:
        - spec
        title: NodeFeature
        type: object
    served: true
    storage: true
{{- end }}
