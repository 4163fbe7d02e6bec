{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and (include "nodesmith.wantsMachineConfigAPI" .) (include "nodesmith.mayInstallCRD" (list . "machineconfigs.machineconfiguration.openshift.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: machineconfigs.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  names:
    kind: MachineConfig
    plural: machineconfigs
    shortNames:
    - mc
    singular: machineconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kernelArguments
      name: Arguments
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: "Host configuration for the pools that select its labels: a subset of OpenShift's API. Whoever may write one is root on those nodes."
        properties:
          spec:
            description: A piece of host configuration.
            properties:
              baseOSExtensionsContainerImage:
                description: The image that holds the extensions. Only OpenShift carries it out.
                type: string
              config:
                description: An Ignition config. The applier carries out `storage.files` and `systemd.units`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              extensions:
                description: Operating system extensions. Only OpenShift carries them out.
                items:
                  type: string
                type: array
              fips:
                description: FIPS mode. Only OpenShift carries it out.
                type: boolean
              kernelArguments:
                description: Arguments to add to the kernel command line. Order and duplicates count.
                items:
                  type: string
                type: array
              kernelType:
                description: The kernel to run. Only OpenShift carries it out.
                type: string
              osImageURL:
                description: The operating system image. Only OpenShift carries it out.
                type: string
            type: object
          status:
            default: {{ if .Values.applier.enabled }}{observedGeneration: -1}{{ else }}null{{ end }}
            description: How far a MachineConfig has come. OpenShift's own have no status.
            properties:
              conditions:
                description: "`Ready`, `Reconciling` and `Stalled`."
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
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
            type: object
        required:
        - spec
        title: MachineConfig
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
