apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# The namespace stays `nodesmith`: the admission policy names it in an expression.
resources:
  - namespace.yaml
  - ../../base/crds
  # Leave this out where NFD's own CRDs are installed.
  - ../../base/nfd-crds
  - ../../base/rbac
  - ../../base/operator
  - ../../base/agent
images:
  # Name the image that you have pushed.
  - {name: nodesmith, newName: nodesmith}
