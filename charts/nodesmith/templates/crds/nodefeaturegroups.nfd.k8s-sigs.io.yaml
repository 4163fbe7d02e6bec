{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and .Values.nfdAPI.install (include "nodesmith.mayInstallCRD" (list . "nodefeaturegroups.nfd.k8s-sigs.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodefeaturegroups.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureGroup
    plural: nodefeaturegroups
    shortNames:
    - nfg
    singular: nodefeaturegroup
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.nodes[0].name
      name: First
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          The nodes whose features match any of some rules. Needs the feature gate
          `NodeFeatureGroupAPI`.
        properties:
          spec:
            description: The rules that decide a group's members.
            properties:
              featureGroupRules:
                description: A node that matches any of these is a member.
                items:
                  description: One rule of a group.
                  properties:
                    matchAny:
                      description: Alternatives, of which at least one must match.
                      items:
                        description: One branch of `matchAny`.
                        properties:
                          matchFeatures:
                            description: Terms that must all match.
                            items:
                              description: A test of one feature.
                              properties:
                                feature:
                                  description: The feature, as `<domain>.<feature>`.
                                  type: string
                                matchExpressions:
                                  additionalProperties:
                                    description: A test of one value.
                                    properties:
                                      op:
                                        description: The operator.
                                        enum:
                                        - In
                                        - NotIn
                                        - InRegexp
                                        - Exists
                                        - DoesNotExist
                                        - Gt
                                        - Ge
                                        - Lt
                                        - Le
                                        - GtLt
                                        - GeLe
                                        - IsTrue
                                        - IsFalse
                                        type: string
                                      type:
                                        description: "`version` compares versions. Left out, comparisons and ranges take integers."
                                        type: string
                                      value:
                                        description: "Operands: one or more for `In`, `NotIn` and `InRegexp`, one for a comparison, two for a range."
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - op
                                    type: object
                                  description: >-
                                    Tests by element name. All must hold, for an instance feature on the same
                                    instance.
                                  type: object
                                matchName:
                                  description: A test that the name of at least one element must pass.
                                  properties:
                                    op:
                                      description: The operator.
                                      enum:
                                      - In
                                      - NotIn
                                      - InRegexp
                                      - Exists
                                      - DoesNotExist
                                      - Gt
                                      - Ge
                                      - Lt
                                      - Le
                                      - GtLt
                                      - GeLe
                                      - IsTrue
                                      - IsFalse
                                      type: string
                                    type:
                                      description: "`version` compares versions. Left out, comparisons and ranges take integers."
                                      type: string
                                    value:
                                      description: "Operands: one or more for `In`, `NotIn` and `InRegexp`, one for a comparison, two for a range."
                                      items:
                                        type: string
                                      type: array
                                  required:
                                  - op
                                  type: object
                              required:
                              - feature
                              type: object
                            type: array
                        required:
                        - matchFeatures
                        type: object
                      type: array
                    matchFeatures:
                      description: Terms that must all match.
                      items:
                        description: A test of one feature.
                        properties:
                          feature:
                            description: The feature, as `<domain>.<feature>`.
                            type: string
                          matchExpressions:
                            additionalProperties:
                              description: A test of one value.
                              properties:
                                op:
                                  description: The operator.
                                  enum:
                                  - In
                                  - NotIn
                                  - InRegexp
                                  - Exists
                                  - DoesNotExist
                                  - Gt
                                  - Ge
                                  - Lt
                                  - Le
                                  - GtLt
                                  - GeLe
                                  - IsTrue
                                  - IsFalse
                                  type: string
                                type:
                                  description: "`version` compares versions. Left out, comparisons and ranges take integers."
                                  type: string
                                value:
                                  description: "Operands: one or more for `In`, `NotIn` and `InRegexp`, one for a comparison, two for a range."
                                  items:
                                    type: string
                                  type: array
                              required:
                              - op
                              type: object
                            description: >-
                              Tests by element name. All must hold, for an instance feature on the same
                              instance.
                            type: object
                          matchName:
                            description: A test that the name of at least one element must pass.
                            properties:
                              op:
                                description: The operator.
                                enum:
                                - In
                                - NotIn
                                - InRegexp
                                - Exists
                                - DoesNotExist
                                - Gt
                                - Ge
                                - Lt
                                - Le
                                - GtLt
                                - GeLe
                                - IsTrue
                                - IsFalse
                                type: string
                              type:
                                description: "`version` compares versions. Left out, comparisons and ranges take integers."
                                type: string
                              value:
                                description: "Operands: one or more for `In`, `NotIn` and `InRegexp`, one for a comparison, two for a range."
                                items:
                                  type: string
                                type: array
                            required:
                            - op
                            type: object
                        required:
                        - feature
                        type: object
                      type: array
                    name:
                      description: Names the rule in Events.
                      type: string
                    vars:
                      additionalProperties:
                        type: string
                      description: Values that the group's later rules can match in the feature `rule.matched`.
                      type: object
                    varsTemplate:
                      description: >-
                        A Go template over the matched elements that gives more vars, as `name=value`
                        lines.
                      type: string
                  required:
                  - name
                  type: object
                type: array
            required:
            - featureGroupRules
            type: object
          status:
            description: A group's members.
            properties:
              nodes:
                description: The members, by name.
                items:
                  description: One member of a group.
                  properties:
                    name:
                      description: The Node's name.
                      type: string
                  required:
                  - name
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: NodeFeatureGroup
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
