# Patience with workers behind slow links: heartbeats every 20 s, and 2 minutes before one counts as lost.
apiVersion: nodesmith.io/v1alpha1
kind: NodeConfig
metadata:
  name: cluster
spec:
  workerLatencyProfile: MediumUpdateAverageReaction
