apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# As the overlay `default`, with the applier, which changes hosts.
resources:
  - namespace.yaml
  - ../../base/crds
  # Leave this out where NFD's own CRDs are installed.
  - ../../base/nfd-crds
  - ../../base/machine-config-crds
  - ../../base/hosts
  - ../../base/agent
images:
  # Name the image that you have pushed.
  - {name: nodesmith, newName: nodesmith}
