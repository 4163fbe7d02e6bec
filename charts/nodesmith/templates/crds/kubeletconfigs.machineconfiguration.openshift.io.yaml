{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and (include "nodesmith.wantsMachineConfigAPI" .) (include "nodesmith.mayInstallCRD" (list . "kubeletconfigs.machineconfiguration.openshift.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: kubeletconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: KubeletConfig
    plural: kubeletconfigs
    singular: kubeletconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Applied')].status
      name: Applied
      type: string
    - jsonPath: .status.conditions[?(@.type=='Degraded')].status
      name: Degraded
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: "Kubelet settings for the pools that it selects: a subset of OpenShift's API."
        properties:
          spec:
            description: Kubelet settings, and the pools that get them.
            properties:
              autoSizingReserved:
                description: >-
                  Works `systemReserved` out from each node's memory and CPUs, by OpenShift's
                  formula.
                type: boolean
              kubeletConfig:
                description: Fields of a KubeletConfiguration.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              logLevel:
                description: Only OpenShift carries it out.
                format: int32
                type: integer
              machineConfigPoolSelector:
                description: "Selects pools by their labels. Each pool counts as having `pools.operator.machineconfiguration.openshift.io/NAME: \"\"`."
                properties:
                  matchExpressions:
                    description: >-
                      matchExpressions is a list of label selector requirements. The requirements are
                      ANDed.
                    items:
                      description: >-
                        A label selector requirement is a selector that contains values, a key, and an
                        operator that relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies to.
                          type: string
                        operator:
                          description: >-
                            operator represents a key's relationship to a set of values. Valid operators
                            are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              tlsSecurityProfile:
                description: Only OpenShift carries it out.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            default: {observedGeneration: -1}
            description: What became of a KubeletConfig.
            properties:
              conditions:
                description: "`Applied` is true once every kubelet is seen to run with it. `Degraded` is true while it is refused or has failed. `Success` and `Failure` say the same in OpenShift's words, and `Ready`, `Reconciling` and `Stalled` to GitOps tools."
                items:
                  description: A condition as OpenShift's pools have it, with every field optional.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause, and how to fix it.
                      type: string
                    observedGeneration:
                      description: The generation that the condition describes.
                      format: int64
                      type: integer
                    reason:
                      description: A fixed word for the cause.
                      type: string
                    status:
                      description: "`True`, `False` or `Unknown`."
                      type: string
                    type:
                      description: What the condition is about.
                      type: string
                  type: object
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: KubeletConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
