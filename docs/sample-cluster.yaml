# A small cluster for trying `nodesmith plan --offline`. For your own, see plan.md.
apiVersion: v1
kind: List
items:
  - {apiVersion: v1, kind: Node, metadata: {name: cp, labels: {node-role.kubernetes.io/control-plane: ""}}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-1}}
  - {apiVersion: v1, kind: Node, metadata: {name: gpu-2}}
  - {apiVersion: v1, kind: Node, metadata: {name: radio-1, labels: {node-role.kubernetes.io/realtime: ""}}}
  - apiVersion: nfd.k8s-sigs.io/v1alpha1
    kind: NodeFeature
    metadata: {name: gpu-1, labels: {nfd.node.kubernetes.io/node-name: gpu-1}}
    spec: &two-gpus
      features:
        instances:
          pci.device:
            elements:
              - attributes: {vendor: "10de", class: "0302"}
              - attributes: {vendor: "10de", class: "0302"}
  - apiVersion: nfd.k8s-sigs.io/v1alpha1
    kind: NodeFeature
    metadata: {name: gpu-2, labels: {nfd.node.kubernetes.io/node-name: gpu-2}}
    spec: *two-gpus
  - apiVersion: nfd.k8s-sigs.io/v1alpha1
    kind: NodeFeature
    metadata: {name: radio-1, labels: {nfd.node.kubernetes.io/node-name: radio-1}}
    spec:
      features:
        attributes:
          kernel.version: {elements: {full: 6.12.0}}
          system.osrelease: {elements: {ID: debian}}
          nodesmith.cpu:
            elements: {online: 0-15, present: 0-15, package.0: 0-7, package.1: 8-15,
              architecture: x86_64, vendor: GenuineIntel, model_name: Xeon, pmu_name: icelake}
