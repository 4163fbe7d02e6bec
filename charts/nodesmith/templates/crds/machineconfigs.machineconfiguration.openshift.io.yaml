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
        required:
        - spec
        title: MachineConfig
        type: object
    served: true
    storage: true
{{- end }}
