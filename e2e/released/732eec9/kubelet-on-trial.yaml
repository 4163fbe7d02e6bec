time: "2026-12-31T12:27:34.385013525Z"
objects:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      node-role.kubernetes.io/control-plane: ""
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:26Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:31Z"
    name: cp1
    uid: e29b8808-4e7b-4850-a104-c0d533af8e6e
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:31Z"
      message: all that is wanted of the host is in effect
      reason: AsExpected
      status: "True"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "1"
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      node-role.kubernetes.io/control-plane: ""
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:30Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: cp2
    uid: 31cb4532-eadb-452d-abca-d38dfc2b781f
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:33Z"
      message: all that is wanted of the host is in effect
      reason: AsExpected
      status: "True"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "1"
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
      nodesmith.io/disruption: "{\"cordoned\":false,\"oneAtATime\":false,\"phase\":\"Permitted\",\"section\":\"kubelet\",\"since\":\"2026-12-31T12:27:33Z\",\"started\":\"2026-12-31T12:27:33Z\"}"
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      kubernetes.io/os: linux
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:26Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/disruption\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:33Z"
    name: w1
    uid: 873490a3-c1e4-45b1-b7c5-ea8655d0830a
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:26Z"
      message: a change is not yet in effect
      reason: Applying
      status: "False"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "1"
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      kubernetes.io/os: linux
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:24Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:26Z"
    name: w2
    uid: 86b9108b-697c-437b-b7e1-3d8a69846df9
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:26Z"
      message: a change is not yet in effect
      reason: Applying
      status: "False"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "1"
      containerRuntimeVersion: ""
      kernelVersion: ""
      kubeProxyVersion: ""
      kubeletVersion: v1.34.3
      machineID: ""
      operatingSystem: ""
      osImage: ""
      systemUUID: ""
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 1
    labels:
      nfd.node.kubernetes.io/node-name: cp1
    managedFields: []
    name: cp1
    namespace: default
    uid: 8abd2ba6-dcaf-442d-97ac-d8e709977707
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-7
            present: 0-7
    labels:
      seen: "1"
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 1
    labels:
      nfd.node.kubernetes.io/node-name: cp2
    managedFields: []
    name: cp2
    namespace: default
    uid: 0664e37e-9e75-451b-868f-c8f1c03d4899
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-7
            present: 0-7
    labels:
      seen: "1"
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 1
    labels:
      nfd.node.kubernetes.io/node-name: w1
    managedFields: []
    name: w1
    namespace: default
    uid: 59d9749d-4053-4cb0-bbea-bf27a8e30d65
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-7
            present: 0-7
    labels:
      seen: "1"
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 1
    labels:
      nfd.node.kubernetes.io/node-name: w2
    managedFields: []
    name: w2
    namespace: default
    uid: 436a69fa-103b-4673-b821-ffb81d0f5a26
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-7
            present: 0-7
    labels:
      seen: "1"
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeatureRule
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nfd.k8s-sigs.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Valid\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:matchedNodes\":{},\"f:rules\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:25Z"
    name: r
    uid: ce84b84e-f097-498c-9670-b0d0154fa29e
  spec:
    rules:
    - labels:
        ruled: "1"
      matchFeatures:
      - feature: nodesmith.cpu
      name: r
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:25Z"
      message: every rule ran, and all of its outputs were accepted
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Valid
    matchedNodes: 4
    rules:
    - matchedNodes: 4
      name: r
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata:
    generation: 1
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\".\":{},\"f:machineConfigSelector\":{\".\":{},\"f:matchLabels\":{\".\":{},\"f:machineconfiguration.openshift.io/role\":{}}},\"f:nodeSelector\":{\".\":{},\"f:matchExpressions\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:23Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: master
    uid: f6be6bef-4049-4aad-b131-1cd147fd6af2
  spec:
    machineConfigSelector:
      matchLabels:
        machineconfiguration.openshift.io/role: master
    nodeSelector:
      matchExpressions:
      - key: node-role.kubernetes.io/control-plane
        operator: Exists
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: RenderDegraded
    configuration:
      name: rendered-master-df10a808daee896a
    degradedMachineCount: 0
    machineCount: 2
    observedGeneration: 1
    readyMachineCount: 2
    unavailableMachineCount: 0
    updatedMachineCount: 2
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfigPool
  metadata:
    generation: 1
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\".\":{},\"f:machineConfigSelector\":{\".\":{},\"f:matchLabels\":{\".\":{},\"f:machineconfiguration.openshift.io/role\":{}}},\"f:nodeSelector\":{\".\":{},\"f:matchExpressions\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:23Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: worker
    uid: f304876c-f47d-4620-b500-a4aea95d6cc6
  spec:
    machineConfigSelector:
      matchLabels:
        machineconfiguration.openshift.io/role: worker
    nodeSelector:
      matchExpressions:
      - key: node-role.kubernetes.io/control-plane
        operator: DoesNotExist
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: all nodes are updated with rendered-worker-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: all nodes are updated with rendered-worker-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:23Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: RenderDegraded
    configuration:
      name: rendered-worker-df10a808daee896a
    degradedMachineCount: 0
    machineCount: 2
    observedGeneration: 1
    readyMachineCount: 1
    unavailableMachineCount: 1
    updatedMachineCount: 2
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeConfig
  metadata:
    finalizers:
    - nodesmith.io/restore-hosts
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:finalizers\":{\".\":{},\"v:\\\"nodesmith.io/restore-hosts\\\"\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:25Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Applied\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Progressing\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:nodesDone\":{},\"f:nodesPending\":{},\"f:settings\":{\".\":{},\"f:nodeLeaseDurationSeconds\":{},\"f:nodeMonitorGracePeriod\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:notReadyTolerationSeconds\":{},\"f:unreachableTolerationSeconds\":{}},\"f:silentNodeKeepsPodsFor\":{},\"f:silentNodeLosesPodsWithin\":{},\"f:stage\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: cluster
    uid: 8413ca6f-05a6-4bef-9131-1c65f704cc22
  spec:
    workerLatencyProfile: LowUpdateSlowReaction
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: "2 done, 2 pending; at Kubelets: w1 (waiting for kubelet to come back), w2"
      observedGeneration: 1
      reason: Applying
      status: "False"
      type: Applied
    - lastTransitionTime: "2026-12-31T12:27:28Z"
      message: "2 done, 2 pending; at Kubelets: w1 (waiting for kubelet to come back), w2"
      observedGeneration: 1
      reason: Applying
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing is refused and nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    nodesDone: 2
    nodesPending: 2
    settings:
      nodeLeaseDurationSeconds: 240
      nodeMonitorGracePeriod: 5m0s
      nodeStatusUpdateFrequency: 1m0s
      notReadyTolerationSeconds: 60
      unreachableTolerationSeconds: 60
    silentNodeKeepsPodsFor: 6m0s
    silentNodeLosesPodsWithin: 6m15s
    stage: Kubelets
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 3
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"e29b8808-4e7b-4850-a104-c0d533af8e6e\\\"}\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:nodeMonitorGracePeriod\":{},\"f:notReadyTolerationSeconds\":{},\"f:revision\":{},\"f:unreachableTolerationSeconds\":{}}}}"
      manager: nodesmith-controlPlane
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:controlPlane\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-controlPlane
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:30Z"
    name: cp1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: cp1
      uid: e29b8808-4e7b-4850-a104-c0d533af8e6e
    uid: 754e4e0a-338c-4c12-ba11-1ab1483f884b
  spec:
    controlPlane:
      nodeMonitorGracePeriod: 5m0s
      notReadyTolerationSeconds: 60
      revision: 976332c3edec9fba
      unreachableTolerationSeconds: 60
  status:
    controlPlane:
      language: 2
      revision: 976332c3edec9fba
      state: Applied
      timing:
        currentSeconds: 300
        wantedSeconds: 300
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 3
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"31cb4532-eadb-452d-abca-d38dfc2b781f\\\"}\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:nodeMonitorGracePeriod\":{},\"f:notReadyTolerationSeconds\":{},\"f:revision\":{},\"f:unreachableTolerationSeconds\":{}}}}"
      manager: nodesmith-controlPlane
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:controlPlane\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-controlPlane
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:32Z"
    name: cp2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: cp2
      uid: 31cb4532-eadb-452d-abca-d38dfc2b781f
    uid: ec84fc1d-ec08-42bc-a9f7-701d5d2ad82c
  spec:
    controlPlane:
      nodeMonitorGracePeriod: 5m0s
      notReadyTolerationSeconds: 60
      revision: 976332c3edec9fba
      unreachableTolerationSeconds: 60
  status:
    controlPlane:
      language: 2
      revision: 976332c3edec9fba
      state: Applied
      timing:
        currentSeconds: 300
        wantedSeconds: 300
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 2
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"873490a3-c1e4-45b1-b7c5-ea8655d0830a\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:nodeLeaseDurationSeconds\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\"f:permit\":{\".\":{},\"f:revision\":{},\"f:section\":{},\"f:time\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:33Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: 873490a3-c1e4-45b1-b7c5-ea8655d0830a
    uid: dcf3888a-8b0e-4db7-9859-098b2061d4a2
  spec:
    kubelet:
      nodeLeaseDurationSeconds: 240
      nodeStatusUpdateFrequency: 1m0s
      revision: c1594f65ec3d0b4e
    permit:
      revision: c1594f65ec3d0b4e
      section: kubelet
      time: "2026-12-31T12:27:33Z"
  status:
    kubelet:
      language: 2
      message: waiting for kubelet to come back
      revision: c1594f65ec3d0b4e
      state: Applying
      timing:
        currentSeconds: 40
        wantedSeconds: 240
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"86b9108b-697c-437b-b7e1-3d8a69846df9\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:nodeLeaseDurationSeconds\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:27Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: 86b9108b-697c-437b-b7e1-3d8a69846df9
    uid: 6d181bf5-bb7f-4cba-b94e-b98cc9d811fe
  spec:
    kubelet:
      nodeLeaseDurationSeconds: 240
      nodeStatusUpdateFrequency: 1m0s
      revision: c1594f65ec3d0b4e
  status:
    kubelet:
      language: 2
      message: kubelet needs a restart
      revision: c1594f65ec3d0b4e
      state: Pending
      timing:
        currentSeconds: 40
        wantedSeconds: 240
hosts:
  cp1:
    boot/line: quiet
    calls: ""
    etc/kubernetes/manifests/kube-apiserver.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-apiserver
          - --secure-port=6443
          - --default-not-ready-toleration-seconds=60
          - --default-unreachable-toleration-seconds=60
          name: kube-apiserver
    etc/kubernetes/manifests/kube-controller-manager.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-controller-manager
          - --secure-port=6443
          - --node-monitor-grace-period=5m0s
          name: kube-controller-manager
    etc/kubernetes/manifests/kube-scheduler.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-scheduler
          - --secure-port=6443
          name: kube-scheduler
    proc/100/cmdline: ""
    proc/101/cmdline: ""
    proc/102/cmdline: "kube-scheduler\0--secure-port=6443\0"
    proc/103/cmdline: "kube-controller-manager\0--secure-port=6443\0--node-monitor-grace-period=5m0s\0"
    proc/104/cmdline: "kube-apiserver\0--secure-port=6443\0--default-not-ready-toleration-seconds=60\0--default-unreachable-toleration-seconds=60\0"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    starts: |-
      kube-apiserver
      kube-controller-manager
      kube-scheduler
      kube-controller-manager
      kube-apiserver
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kube-apiserver": {
            "changes": {
              "--default-not-ready-toleration-seconds": {
                "own": null,
                "ours": "60"
              },
              "--default-unreachable-toleration-seconds": {
                "own": null,
                "ours": "60"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-apiserver.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    - --secure-port=6443\n    name: kube-apiserver\n"
            ]
          },
          "kube-controller-manager": {
            "changes": {
              "--node-monitor-grace-period": {
                "own": null,
                "ours": "5m0s"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-controller-manager.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-controller-manager\n    - --secure-port=6443\n    name: kube-controller-manager\n"
            ]
          }
        }
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kube-apiserver": {
            "changes": {
              "--default-not-ready-toleration-seconds": {
                "own": null,
                "ours": "60"
              },
              "--default-unreachable-toleration-seconds": {
                "own": null,
                "ours": "60"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-apiserver.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    - --secure-port=6443\n    name: kube-apiserver\n"
            ]
          },
          "kube-controller-manager": {
            "changes": {
              "--node-monitor-grace-period": {
                "own": null,
                "ours": "5m0s"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-controller-manager.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-controller-manager\n    - --secure-port=6443\n    name: kube-controller-manager\n"
            ]
          }
        }
      }
  cp2:
    boot/line: quiet
    calls: ""
    etc/kubernetes/manifests/kube-apiserver.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-apiserver
          - --secure-port=6443
          - --default-not-ready-toleration-seconds=60
          - --default-unreachable-toleration-seconds=60
          name: kube-apiserver
    etc/kubernetes/manifests/kube-controller-manager.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-controller-manager
          - --secure-port=6443
          - --node-monitor-grace-period=5m0s
          name: kube-controller-manager
    etc/kubernetes/manifests/kube-scheduler.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-scheduler
          - --secure-port=6443
          name: kube-scheduler
    proc/100/cmdline: ""
    proc/101/cmdline: ""
    proc/102/cmdline: "kube-scheduler\0--secure-port=6443\0"
    proc/103/cmdline: "kube-controller-manager\0--secure-port=6443\0--node-monitor-grace-period=5m0s\0"
    proc/104/cmdline: "kube-apiserver\0--secure-port=6443\0--default-not-ready-toleration-seconds=60\0--default-unreachable-toleration-seconds=60\0"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    starts: |-
      kube-apiserver
      kube-controller-manager
      kube-scheduler
      kube-controller-manager
      kube-apiserver
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kube-apiserver": {
            "changes": {
              "--default-not-ready-toleration-seconds": {
                "own": null,
                "ours": "60"
              },
              "--default-unreachable-toleration-seconds": {
                "own": null,
                "ours": "60"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-apiserver.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    - --secure-port=6443\n    name: kube-apiserver\n"
            ]
          },
          "kube-controller-manager": {
            "changes": {
              "--node-monitor-grace-period": {
                "own": null,
                "ours": "5m0s"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-controller-manager.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-controller-manager\n    - --secure-port=6443\n    name: kube-controller-manager\n"
            ]
          }
        }
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kube-apiserver": {
            "changes": {
              "--default-not-ready-toleration-seconds": {
                "own": null,
                "ours": "60"
              },
              "--default-unreachable-toleration-seconds": {
                "own": null,
                "ours": "60"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-apiserver.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-apiserver\n    - --secure-port=6443\n    name: kube-apiserver\n"
            ]
          },
          "kube-controller-manager": {
            "changes": {
              "--node-monitor-grace-period": {
                "own": null,
                "ours": "5m0s"
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/etc/kubernetes/manifests/kube-controller-manager.yaml",
              "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-controller-manager\n    - --secure-port=6443\n    name: kube-controller-manager\n"
            ]
          }
        }
      }
  w1:
    boot/line: quiet
    calls: |
      systemctl restart kubelet
    proc/7/cmdline: "/usr/bin/kubelet\0"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/kubelet/config.yaml: |
      healthzPort: 0
      port: 6443
      nodeLeaseDurationSeconds: 240
      nodeStatusReportFrequency: 5m0s
      nodeStatusUpdateFrequency: 1m0s
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/nodeLeaseDurationSeconds": {
                "own": null,
                "ours": 240
              },
              "/nodeStatusReportFrequency": {
                "own": null,
                "ours": "5m0s"
              },
              "/nodeStatusUpdateFrequency": {
                "own": null,
                "ours": "1m0s"
              }
            },
            "trial": {
              "revision": "c1594f65ec3d0b4e",
              "previousText": "healthzPort: 0\nport: 6443\n",
              "previousChanges": {},
              "digest": "ff1341b9c8f96413",
              "replaced": [
                7
              ],
              "started": "2026-12-31T12:27:33.232551613Z",
              "hasRestarted": true
            },
            "failure": null,
            "original": [
              "/var/lib/kubelet/config.yaml",
              "healthzPort: 0\nport: 6443\n"
            ]
          }
        }
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "",
          "running": {
            "own": [],
            "ours": [],
            "ownCgroupMode": null
          },
          "staged": [],
          "unfinished": null,
          "attempt": null,
          "pool": null,
          "moves": []
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/nodeLeaseDurationSeconds": {
                "own": null,
                "ours": 240
              },
              "/nodeStatusReportFrequency": {
                "own": null,
                "ours": "5m0s"
              },
              "/nodeStatusUpdateFrequency": {
                "own": null,
                "ours": "1m0s"
              }
            },
            "trial": {
              "revision": "c1594f65ec3d0b4e",
              "previousText": "healthzPort: 0\nport: 6443\n",
              "previousChanges": {},
              "digest": "17afe52e1835cbf5",
              "replaced": [
                7
              ],
              "started": "2026-12-31T12:27:33.232551613Z",
              "hasRestarted": true
            },
            "failure": null,
            "original": [
              "/var/lib/kubelet/config.yaml",
              "healthzPort: 0\nport: 6443\n"
            ]
          }
        }
      }
  w2:
    boot/line: quiet
    calls: ""
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/kubelet/config.yaml: |
      healthzPort: 0
      port: 6443
