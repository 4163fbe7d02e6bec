# Huge pages and an IOMMU for every node but the control plane. Applying this reboots them, one at a time.
apiVersion: nodesmith.io/v1alpha1
kind: HostConfig
metadata:
  name: huge-pages
spec:
  nodeSelector:
    matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]
  hugePages: [{size: 2Mi, amount: 1Gi}]
  kernelArguments: [intel_iommu=on, iommu=pt]
