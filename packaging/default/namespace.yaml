apiVersion: v1
kind: Namespace
metadata:
  name: nodesmith
  labels:
    # The agent mounts host paths.
    pod-security.kubernetes.io/enforce: privileged
