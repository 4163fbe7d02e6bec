apiVersion: v2
name: nodesmith
description: Node labels, kernel arguments and worker latency profiles
type: application
version: 0.3.0
appVersion: "0.3.0"
kubeVersion: ">=1.31.0-0"
keywords: [node-feature-discovery, machineconfig, tuning]
