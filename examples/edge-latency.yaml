# Patience with workers behind slow links.
apiVersion: nodesmith.io/v1alpha1
kind: NodeConfig
metadata:
  name: cluster
spec:
  workerLatencyProfile: MediumUpdateAverageReaction
