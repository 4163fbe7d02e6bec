time: "2026-12-31T12:27:35.152533088Z"
objects:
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
      time: "2026-12-31T12:27:33Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:34Z"
    name: w1
    uid: 44c6594b-cafd-4304-ab61-53c1c17c81ae
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:34Z"
      message: all that is wanted of the host is in effect
      reason: AsExpected
      status: "True"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Fine
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "3"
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
      time: "2026-12-31T12:27:29Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:31Z"
    name: w2
    uid: beece0af-dc75-4207-a16e-310351437752
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:31Z"
      message: a change is not yet in effect
      reason: Applying
      status: "False"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Fine
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "2"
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
      time: "2026-12-31T12:27:29Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:31Z"
    name: w3
    uid: 3705bcfa-4dc9-4d9e-9442-625f5cae1491
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:31Z"
      message: a change is not yet in effect
      reason: Applying
      status: "False"
      type: NodeTuned
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    - lastHeartbeatTime: null
      lastTransitionTime: null
      status: "True"
      type: Fine
    daemonEndpoints:
      kubeletEndpoint:
        Port: 0
    nodeInfo:
      architecture: ""
      bootID: "2"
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
      nfd.node.kubernetes.io/node-name: w1
    managedFields: []
    name: w1
    namespace: default
    uid: e24345d0-20d1-4e84-9883-360f01db8326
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
    uid: 7c8e4120-5f6f-4cc3-8e87-d45e9cb942e2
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
      nfd.node.kubernetes.io/node-name: w3
    managedFields: []
    name: w3
    namespace: default
    uid: 7fa638ad-3122-4fd1-b738-b2170b1b56d0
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
      time: "2026-12-31T12:27:26Z"
    name: r
    uid: a73c5c3b-091f-4aa1-9538-5d6af27d31aa
  spec:
    rules:
    - labels:
        ruled: "1"
      matchFeatures:
      - feature: nodesmith.cpu
      name: r
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: every rule ran, and all of its outputs were accepted
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Valid
    matchedNodes: 3
    rules:
    - matchedNodes: 3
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
      time: "2026-12-31T12:27:25Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:27Z"
    name: master
    uid: 432da6e4-9efa-4dd2-971b-204c2ec89c00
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
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: RenderDegraded
    configuration:
      name: rendered-master-df10a808daee896a
    degradedMachineCount: 0
    machineCount: 0
    observedGeneration: 1
    readyMachineCount: 0
    unavailableMachineCount: 0
    updatedMachineCount: 0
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
      time: "2026-12-31T12:27:25Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{},\"f:source\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: worker
    uid: 340fe4fd-c48d-4a6f-b802-8261b3fe0381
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
    - lastTransitionTime: "2026-12-31T12:27:32Z"
      message: "1 of 3 nodes are updated with rendered-worker-62b4d5f865274d88; waiting on w2, w3: w1 must stay healthy for 1h0m0s first"
      observedGeneration: 1
      reason: WaitingForCanaries
      status: "False"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:32Z"
      message: "1 of 3 nodes are updated with rendered-worker-62b4d5f865274d88; waiting on w2, w3: w1 must stay healthy for 1h0m0s first"
      observedGeneration: 1
      reason: WaitingForCanaries
      status: "True"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: RenderDegraded
    configuration:
      name: rendered-worker-5e9551ded5feed18
      source:
      - apiVersion: machineconfiguration.openshift.io/v1
        kind: MachineConfig
        name: 50-nodesmith-worker
    degradedMachineCount: 0
    machineCount: 3
    observedGeneration: 1
    readyMachineCount: 1
    unavailableMachineCount: 0
    updatedMachineCount: 1
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    annotations:
      nodesmith.io/generated-by-controller-version: "0.2.0"
    generation: 2
    labels:
      machineconfiguration.openshift.io/role: worker
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nodesmith.io/generated-by-controller-version\":{}},\"f:labels\":{\".\":{},\"f:machineconfiguration.openshift.io/role\":{}}},\"f:spec\":{\".\":{},\"f:kernelArguments\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:31Z"
    name: 50-nodesmith-worker
    uid: 82af3319-cd49-4a28-93af-a1f39b0b9cc2
  spec:
    kernelArguments:
    - a=2
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeTuning
  metadata:
    generation: 2
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Valid\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:language\":{},\"f:pools\":{},\"f:warnings\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:31Z"
    name: t
    uid: 255ba564-bf4a-468a-b99f-3fd1cc0bd525
  spec:
    profile:
    - data: |-
        [bootloader]
        cmdline=a=2
        [sysctl]
        vm.swappiness=2
      name: t
    recommend:
    - machineConfigLabels:
        machineconfiguration.openshift.io/role: worker
      priority: 20
      profile: t
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: no mistake was found in its profiles and rules
      observedGeneration: 2
      reason: AsExpected
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-31T12:27:27Z"
      message: >-
        the settings of w2, w3 stay as they are until the change has proved healthy on
        w1
      observedGeneration: 2
      reason: HasWarnings
      status: "False"
      type: Degraded
    language: 2
    pools:
    - kernelArguments:
      - a=2
      machineConfig: 50-nodesmith-worker
      name: worker
      nodeCount: 3
      profile: t
    warnings:
    - >-
      the settings of w2, w3 stay as they are until the change has proved healthy on
      w1
- apiVersion: nodesmith.io/v1alpha1
  kind: RolloutPolicy
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:pools\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: worker
    uid: 9baa340e-8d3c-4abf-bf52-1e36e3182e23
  spec:
    canary:
      soak: 1h
    health:
      nodeConditions:
      - type: Fine
      timeout: 3s
    onFailure: Revert
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:30Z"
      message: "node w2, w3: it will reboot without a trial boot: /proc/1/mounts is missing"
      observedGeneration: 1
      reason: HasWarnings
      status: "True"
      type: Valid
    pools:
    - canarySoaks:
      - nodes:
        - w1
        section: boot
        until: "2026-12-31T13:27:33Z"
      - nodes:
        - w1
        section: runtime
        until: "2026-12-31T13:27:33Z"
      goodKernelArguments:
      - a=1
      name: worker
      passed:
      - runtime/eef5e5b3dd336f49
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 8
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:runtime\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-runtime
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:31Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"44c6594b-cafd-4304-ab61-53c1c17c81ae\\\"}\":{}}},\"f:spec\":{\"f:runtime\":{\"f:nodeTuning\":{},\"f:revision\":{},\"f:sysctl\":{}}}}"
      manager: nodesmith-runtime
      operation: Apply
      time: "2026-12-31T12:27:31Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"44c6594b-cafd-4304-ab61-53c1c17c81ae\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{},\"f:trial\":{\"f:required\":{},\"f:timeoutSeconds\":{}}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:32Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: 44c6594b-cafd-4304-ab61-53c1c17c81ae
    uid: 9c0ee7fa-148f-4b87-9339-1bb3091770b4
  spec:
    boot:
      kernelArguments:
      - a=2
      pool: worker
      revision: 62b4d5f865274d88
      trial:
        required: false
        timeoutSeconds: 3
    runtime:
      nodeTuning: t
      revision: 269e020455d5c157
      sysctl:
      - key: vm.swappiness
        value: "2"
  status:
    boot:
      bootID: "3"
      language: 2
      revision: 62b4d5f865274d88
      state: Applied
    runtime:
      language: 2
      revision: 269e020455d5c157
      state: Applied
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 5
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:runtime\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-runtime
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:27Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"beece0af-dc75-4207-a16e-310351437752\\\"}\":{}}},\"f:spec\":{\"f:runtime\":{\"f:nodeTuning\":{},\"f:revision\":{},\"f:sysctl\":{}}}}"
      manager: nodesmith-runtime
      operation: Apply
      time: "2026-12-31T12:27:27Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"beece0af-dc75-4207-a16e-310351437752\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{},\"f:trial\":{\"f:required\":{},\"f:timeoutSeconds\":{}}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:32Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: beece0af-dc75-4207-a16e-310351437752
    uid: 2524ef40-0162-4f27-89d5-bb8a9791db81
  spec:
    boot:
      kernelArguments:
      - a=2
      pool: worker
      revision: 62b4d5f865274d88
      trial:
        required: false
        timeoutSeconds: 3
    runtime:
      nodeTuning: t
      revision: eef5e5b3dd336f49
      sysctl:
      - key: vm.swappiness
        value: "1"
  status:
    boot:
      bootID: "2"
      language: 2
      message: "it will reboot without a trial boot: /proc/1/mounts is missing"
      revision: 62b4d5f865274d88
      state: Pending
    runtime:
      language: 2
      revision: eef5e5b3dd336f49
      state: Applied
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 5
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:runtime\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-runtime
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:27Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"3705bcfa-4dc9-4d9e-9442-625f5cae1491\\\"}\":{}}},\"f:spec\":{\"f:runtime\":{\"f:nodeTuning\":{},\"f:revision\":{},\"f:sysctl\":{}}}}"
      manager: nodesmith-runtime
      operation: Apply
      time: "2026-12-31T12:27:27Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"3705bcfa-4dc9-4d9e-9442-625f5cae1491\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{},\"f:trial\":{\"f:required\":{},\"f:timeoutSeconds\":{}}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:32Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: w3
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w3
      uid: 3705bcfa-4dc9-4d9e-9442-625f5cae1491
    uid: 0d499377-1e29-466e-b476-6b9b10e0cf07
  spec:
    boot:
      kernelArguments:
      - a=2
      pool: worker
      revision: 62b4d5f865274d88
      trial:
        required: false
        timeoutSeconds: 3
    runtime:
      nodeTuning: t
      revision: eef5e5b3dd336f49
      sysctl:
      - key: vm.swappiness
        value: "1"
  status:
    boot:
      bootID: "2"
      language: 2
      message: "it will reboot without a trial boot: /proc/1/mounts is missing"
      revision: 62b4d5f865274d88
      state: Pending
    runtime:
      language: 2
      revision: eef5e5b3dd336f49
      state: Applied
hosts:
  w1:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=2
    boot/line: quiet a=2
    calls: |
      update-grub
      systemctl reboot
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=2'
    proc/cmdline: quiet a=2
    proc/sys/kernel/random/boot_id: "3"
    proc/sys/vm/swappiness: |
      2
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "3",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=2"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=2"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:28.468307357Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "3",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "2"
              ],
              "applied": "2",
              "seen": "2"
            }
          ],
          "inForce": [
            "",
            "9e7576bb19b92719"
          ]
        },
        "components": {}
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "3",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=2"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=2"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:28.468307357Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "3",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "2"
              ],
              "applied": "2",
              "seen": "2"
            }
          ],
          "inForce": [
            "",
            "9e7576bb19b92719"
          ]
        },
        "components": {}
      }
  w2:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=1
    boot/line: quiet a=1
    calls: |
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=1'
    proc/cmdline: quiet a=1
    proc/sys/kernel/random/boot_id: "2"
    proc/sys/vm/swappiness: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "2",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=1"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:29.172012152Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "2",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "1"
              ],
              "applied": "1",
              "seen": "1"
            }
          ],
          "inForce": [
            "",
            "2e116c596e3cf915"
          ]
        },
        "components": {}
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "2",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=1"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:29.172012152Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "2",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "1"
              ],
              "applied": "1",
              "seen": "1"
            }
          ],
          "inForce": [
            "",
            "2e116c596e3cf915"
          ]
        },
        "components": {}
      }
  w3:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=1
    boot/line: quiet a=1
    calls: |
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=1'
    proc/cmdline: quiet a=1
    proc/sys/kernel/random/boot_id: "2"
    proc/sys/vm/swappiness: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "2",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=1"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:30.001184635Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "2",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "1"
              ],
              "applied": "1",
              "seen": "1"
            }
          ],
          "inForce": [
            "",
            "2e116c596e3cf915"
          ]
        },
        "components": {}
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "2",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [
              "a=1"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "5e9551ded5feed18",
              "2026-12-31T12:27:30.001184635Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "2",
          "changes": [
            {
              "path": "/proc/sys/vm/swappiness",
              "undo": [
                "/proc/sys/vm/swappiness",
                "1"
              ],
              "applied": "1",
              "seen": "1"
            }
          ],
          "inForce": [
            "",
            "2e116c596e3cf915"
          ]
        },
        "components": {}
      }
