# For workers behind slow links: heartbeats every 20 s, and 2 minutes before a node counts as lost.
# Its pods are evicted a minute after that.
apiVersion: nodesmith.io/v1alpha1
kind: NodeConfig
metadata:
  name: cluster
spec:
  workerLatencyProfile: MediumUpdateAverageReaction
