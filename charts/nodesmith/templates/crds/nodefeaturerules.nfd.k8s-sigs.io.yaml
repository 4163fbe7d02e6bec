{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and .Values.nfdAPI.install (include "nodesmith.mayInstallCRD" (list . "nodefeaturerules.nfd.k8s-sigs.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodefeaturerules.nfd.k8s-sigs.io
spec:
  group: nfd.k8s-sigs.io
  names:
    kind: NodeFeatureRule
    plural: nodefeaturerules
    shortNames:
    - nfr
    singular: nodefeaturerule
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Valid')].status
      name: Valid
      type: string
    - jsonPath: .status.matchedNodes
      name: Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Rules that run on every node's features. Objects run in name order, and later
          outputs win.
        properties:
          spec:
            description: >-
              Rules that turn features into labels, annotations, taints and extended
              resources.
            properties:
              rules:
                description: The rules, in the order that they run.
                items:
                  description: One rule. Without matchers it matches every node.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations to set.
                      type: object
                    extendedResources:
                      additionalProperties:
                        type: string
                      description: >-
                        Extended resources to set. A value `@domain.feature.element` stands for that
                        attribute.
                      type: object
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels to set. A value `@domain.feature.element` stands for that attribute.
                      type: object
                    labelsTemplate:
                      description: >-
                        A Go template over the matched elements that gives more labels, as `name=value`
                        lines.
                      type: string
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
                      description: Names the rule in status and logs.
                      type: string
                    taints:
                      description: Taints to set, if the operator runs with `enableTaints`.
                      items:
                        description: >-
                          The node this Taint is attached to has the "effect" on any pod that does not
                          tolerate the Taint.
                        properties:
                          effect:
                            description: >-
                              Required. The effect of the taint on pods that do not tolerate the taint. Valid
                              effects are NoSchedule, PreferNoSchedule and NoExecute.
                            type: string
                          key:
                            description: Required. The taint key to be applied to a node.
                            type: string
                          timeAdded:
                            description: >-
                              TimeAdded represents the time at which the taint was added. It is only written
                              for NoExecute taints.
                            format: date-time
                            type: string
                          value:
                            description: The taint value corresponding to the taint key.
                            type: string
                        required:
                        - effect
                        - key
                        type: object
                      type: array
                    vars:
                      additionalProperties:
                        type: string
                      description: Values that later rules can match in the feature `rule.matched`.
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
            - rules
            type: object
          status:
            description: What the rules did on the cluster's nodes.
            properties:
              conditions:
                description: "`Valid` is false while a rule has an error or a rejected output."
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
              matchedNodes:
                default: 0
                description: The number of nodes that at least one of the rules matches.
                format: int32
                type: integer
              rules:
                description: One entry a rule, in the order of `spec.rules`.
                items:
                  description: What one rule did.
                  properties:
                    errors:
                      description: Why it could not be evaluated. The five most common reasons are listed.
                      items:
                        description: One thing that went wrong with a rule.
                        properties:
                          exampleNode:
                            description: The first such node by name.
                            type: string
                          message:
                            description: What went wrong.
                            type: string
                          nodes:
                            description: On how many nodes. It is 0 for a mistake in the rule that no node has reached.
                            format: int32
                            type: integer
                        required:
                        - message
                        - nodes
                        type: object
                      type: array
                    matchedNodes:
                      description: The number of nodes that it matches.
                      format: int32
                      type: integer
                    name:
                      description: The rule's name.
                      type: string
                    rejected:
                      description: >-
                        Outputs that were not set, each with the reason. The five most common are
                        listed.
                      items:
                        description: One thing that went wrong with a rule.
                        properties:
                          exampleNode:
                            description: The first such node by name.
                            type: string
                          message:
                            description: What went wrong.
                            type: string
                          nodes:
                            description: On how many nodes. It is 0 for a mistake in the rule that no node has reached.
                            format: int32
                            type: integer
                        required:
                        - message
                        - nodes
                        type: object
                      type: array
                    warnings:
                      description: Likely mistakes, such as a feature that no node has.
                      items:
                        type: string
                      type: array
                  required:
                  - matchedNodes
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        title: NodeFeatureRule
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
