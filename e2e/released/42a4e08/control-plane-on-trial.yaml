time: "2026-12-27T07:42:37.790675393Z"
objects:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
      nodesmith.io/disruption: "{\"cordoned\":false,\"oneAtATime\":false,\"section\":\"controlPlane\",\"started\":\"2026-12-27T07:42:34Z\"}"
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      node-role.kubernetes.io/control-plane: ""
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/disruption\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-27T07:42:34Z"
    name: cp1
    uid: b7771b98-f391-486e-ac53-3de83170113a
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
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
      time: "2026-12-27T07:42:31Z"
    name: cp2
    uid: ce5764d6-3974-453c-8185-964aa6686448
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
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
      time: "2026-12-27T07:42:31Z"
    name: w1
    uid: 6ba613be-d5d6-44cd-b673-6a1aea016ea7
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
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
      time: "2026-12-27T07:42:31Z"
    name: w2
    uid: 22b334fc-d130-497b-bf7f-b0cf4a33b931
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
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
    uid: aafb2b77-eab4-4343-9c3c-8d43f4ac2780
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
    uid: 5f91e30d-cb88-4c77-ad60-9f761e531c65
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
    uid: be6d518d-ed38-49bb-be88-8856ac0399dc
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
    uid: 48206048-414b-426b-af0e-370aed180db4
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
      time: "2026-12-27T07:42:32Z"
    name: r
    uid: b5647fe9-0e29-41df-b60f-4b1cfec964fc
  spec:
    rules:
    - labels:
        ruled: "1"
      matchFeatures:
      - feature: nodesmith.cpu
      name: r
  status:
    conditions:
    - lastTransitionTime: "2026-12-27T07:42:32Z"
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
      time: "2026-12-27T07:42:32Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:35Z"
    name: master
    uid: 79b1620f-7a75-4b56-9ee3-d8dcc3e3d025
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
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-27T07:42:32Z"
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
    readyMachineCount: 1
    unavailableMachineCount: 1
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
      time: "2026-12-27T07:42:32Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:32Z"
    name: worker
    uid: ae88cf53-eacd-4730-8885-14a3768b7878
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
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: all nodes are updated with rendered-worker-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: all nodes are updated with rendered-worker-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-27T07:42:32Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-27T07:42:32Z"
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
    readyMachineCount: 2
    unavailableMachineCount: 0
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
      time: "2026-12-27T07:42:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Applied\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Progressing\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:nodesDone\":{},\"f:nodesPending\":{},\"f:settings\":{\".\":{},\"f:nodeLeaseDurationSeconds\":{},\"f:nodeMonitorGracePeriod\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:notReadyTolerationSeconds\":{},\"f:unreachableTolerationSeconds\":{}},\"f:silentNodeKeepsPodsFor\":{},\"f:stage\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:36Z"
    name: cluster
    uid: 1d000b5f-b8c6-477c-a313-1a253451584f
  spec:
    workerLatencyProfile: LowUpdateSlowReaction
  status:
    conditions:
    - lastTransitionTime: "2026-12-27T07:42:33Z"
      message: "0 done, 4 pending; at ControlPlane: cp1 (waiting for kube-controller-manager to come back), cp2"
      observedGeneration: 1
      reason: Applying
      status: "False"
      type: Applied
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: "0 done, 4 pending; at ControlPlane: cp1 (waiting for kube-controller-manager to come back), cp2"
      observedGeneration: 1
      reason: Applying
      status: "True"
      type: Progressing
    - lastTransitionTime: "2026-12-27T07:42:33Z"
      message: nothing is refused and nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    nodesDone: 0
    nodesPending: 4
    settings:
      nodeLeaseDurationSeconds: 240
      nodeMonitorGracePeriod: 5m0s
      nodeStatusUpdateFrequency: 1m0s
      notReadyTolerationSeconds: 60
      unreachableTolerationSeconds: 60
    silentNodeKeepsPodsFor: 6m0s
    stage: ControlPlane
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 2
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"b7771b98-f391-486e-ac53-3de83170113a\\\"}\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:nodeMonitorGracePeriod\":{},\"f:notReadyTolerationSeconds\":{},\"f:revision\":{},\"f:unreachableTolerationSeconds\":{}}}}"
      manager: nodesmith-controlPlane
      operation: Apply
      time: "2026-12-27T07:42:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:controlPlane\":{\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-controlPlane
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:35Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\"f:permit\":{\".\":{},\"f:revision\":{},\"f:section\":{},\"f:time\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-27T07:42:35Z"
    name: cp1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: cp1
      uid: b7771b98-f391-486e-ac53-3de83170113a
    uid: 8ddffd89-82d5-4505-a94f-5515e0bca090
  spec:
    controlPlane:
      nodeMonitorGracePeriod: 5m0s
      notReadyTolerationSeconds: 60
      revision: 976332c3edec9fba
      unreachableTolerationSeconds: 60
    permit:
      revision: 976332c3edec9fba
      section: controlPlane
      time: "2026-12-27T07:42:35Z"
  status:
    controlPlane:
      message: waiting for kube-controller-manager to come back
      revision: 976332c3edec9fba
      state: Applying
      timing:
        currentSeconds: 40
        wantedSeconds: 300
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"ce5764d6-3974-453c-8185-964aa6686448\\\"}\":{}}},\"f:spec\":{\"f:controlPlane\":{\"f:nodeMonitorGracePeriod\":{},\"f:notReadyTolerationSeconds\":{},\"f:revision\":{},\"f:unreachableTolerationSeconds\":{}}}}"
      manager: nodesmith-controlPlane
      operation: Apply
      time: "2026-12-27T07:42:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:controlPlane\":{\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-controlPlane
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:35Z"
    name: cp2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: cp2
      uid: ce5764d6-3974-453c-8185-964aa6686448
    uid: 390fc16f-6f38-407f-9788-6eb57ceeaa37
  spec:
    controlPlane:
      nodeMonitorGracePeriod: 5m0s
      notReadyTolerationSeconds: 60
      revision: 976332c3edec9fba
      unreachableTolerationSeconds: 60
  status:
    controlPlane:
      message: kube-controller-manager needs a restart
      revision: 976332c3edec9fba
      state: Pending
      timing:
        currentSeconds: 40
        wantedSeconds: 300
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"6ba613be-d5d6-44cd-b673-6a1aea016ea7\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:nodeLeaseDurationSeconds\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-27T07:42:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:35Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: 6ba613be-d5d6-44cd-b673-6a1aea016ea7
    uid: 6dc6d6e7-38ad-4f54-b65e-e6530ba62da8
  spec:
    kubelet:
      nodeLeaseDurationSeconds: 240
      nodeStatusUpdateFrequency: 1m0s
      revision: c1594f65ec3d0b4e
  status:
    kubelet:
      message: kubelet needs a restart
      revision: c1594f65ec3d0b4e
      state: Pending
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
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"22b334fc-d130-497b-bf7f-b0cf4a33b931\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:nodeLeaseDurationSeconds\":{},\"f:nodeStatusUpdateFrequency\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-27T07:42:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:message\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:35Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: 22b334fc-d130-497b-bf7f-b0cf4a33b931
    uid: 3d4e8ada-7386-42ab-9cd4-fc7a93aeb7be
  spec:
    kubelet:
      nodeLeaseDurationSeconds: 240
      nodeStatusUpdateFrequency: 1m0s
      revision: c1594f65ec3d0b4e
  status:
    kubelet:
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
    proc/100/cmdline: "kube-apiserver\0--secure-port=6443\0"
    proc/101/cmdline: "kube-controller-manager\0--secure-port=6443\0"
    proc/102/cmdline: "kube-scheduler\0--secure-port=6443\0"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    starts: |-
      kube-apiserver
      kube-controller-manager
      kube-scheduler
    sys/fs/cgroup/cgroup.controllers: ""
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
          "kube-controller-manager": {
            "changes": {
              "--node-monitor-grace-period": {
                "own": null,
                "ours": "5m0s"
              }
            },
            "trial": {
              "revision": "976332c3edec9fba",
              "previousText": "kind: Pod\nspec:\n  containers:\n  - command:\n    - kube-controller-manager\n    - --secure-port=6443\n    name: kube-controller-manager\n",
              "previousChanges": {},
              "digest": "bc474e80933cebd8",
              "replaced": [
                101
              ],
              "started": "2026-12-27T07:42:35.164277389Z",
              "hasRestarted": true
            },
            "failure": null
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
          name: kube-apiserver
    etc/kubernetes/manifests/kube-controller-manager.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-controller-manager
          - --secure-port=6443
          name: kube-controller-manager
    etc/kubernetes/manifests/kube-scheduler.yaml: |
      kind: Pod
      spec:
        containers:
        - command:
          - kube-scheduler
          - --secure-port=6443
          name: kube-scheduler
    proc/100/cmdline: "kube-apiserver\0--secure-port=6443\0"
    proc/101/cmdline: "kube-controller-manager\0--secure-port=6443\0"
    proc/102/cmdline: "kube-scheduler\0--secure-port=6443\0"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    starts: |-
      kube-apiserver
      kube-controller-manager
      kube-scheduler
    sys/fs/cgroup/cgroup.controllers: ""
  w1:
    boot/line: quiet
    calls: ""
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
