apiVersion: v1
kind: Namespace
metadata:
  name: nodesmith
  annotations:
    # On OpenShift, a default node selector would keep the agent off the other nodes.
    openshift.io/node-selector: ""
  labels:
    # The agent mounts host paths.
    pod-security.kubernetes.io/enforce: privileged
