time: "2026-12-31T12:27:29.604013636Z"
objects:
- apiVersion: v1
  kind: Pod
  metadata:
    generation: 1
    labels:
      app: guarded
    managedFields: []
    name: guarded
    namespace: vendor
    uid: 7005d2fc-1eb7-4edb-a29b-2cf0c3b83491
  spec:
    containers:
    - image: none
      imagePullPolicy: Always
      name: main
      resources: {}
      terminationMessagePath: /dev/termination-log
      terminationMessagePolicy: File
    dnsPolicy: ClusterFirst
    enableServiceLinks: true
    nodeName: w2
    preemptionPolicy: PreemptLowerPriority
    priority: 0
    restartPolicy: Always
    schedulerName: default-scheduler
    securityContext: {}
    terminationGracePeriodSeconds: 30
    tolerations:
    - effect: NoExecute
      key: node.kubernetes.io/not-ready
      operator: Exists
      tolerationSeconds: 300
    - effect: NoExecute
      key: node.kubernetes.io/unreachable
      operator: Exists
      tolerationSeconds: 300
  status:
    conditions:
    - lastProbeTime: null
      lastTransitionTime: null
      status: "True"
      type: Ready
    phase: Running
    qosClass: BestEffort
- apiVersion: policy/v1
  kind: PodDisruptionBudget
  metadata:
    generation: 1
    managedFields: []
    name: guarded
    namespace: vendor
    uid: 160d822c-ffdc-40d8-9496-4f2dbc70d4ed
  spec:
    minAvailable: 1
    selector:
      matchLabels:
        app: guarded
  status:
    currentHealthy: 1
    desiredHealthy: 1
    disruptionsAllowed: 0
    expectedPods: 2
    observedGeneration: 1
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
      time: "2026-12-31T12:27:27Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: w1
    uid: 588dde6c-e0f5-4ac2-8c92-bf9d3cb74bf9
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:28Z"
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
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
      nfd.node.kubernetes.io/feature-labels: ruled,seen
      nodesmith.io/disruption: "{\"annotated\":[\"cluster-autoscaler.kubernetes.io/scale-down-disabled\",\"karpenter.sh/do-not-disrupt\"],\"cordoned\":true,\"oneAtATime\":false,\"phase\":\"Draining\",\"section\":\"boot\",\"since\":\"2026-12-31T12:27:28Z\",\"started\":\"2026-12-31T12:27:28Z\"}"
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
      time: "2026-12-31T12:27:27Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:cluster-autoscaler.kubernetes.io/scale-down-disabled\":{},\"f:karpenter.sh/do-not-disrupt\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/disruption\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}},\"f:spec\":{\"f:unschedulable\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:28Z"
    name: w2
    uid: fcdcb446-3ff2-4e3c-b1e9-a044ef09b10b
  spec:
    unschedulable: true
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:27Z"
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
      time: "2026-12-31T12:27:25Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:27Z"
    name: w3
    uid: 62ff83d8-3317-4e0a-8025-4bdf9a43fb18
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:27Z"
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
      nfd.node.kubernetes.io/node-name: w1
    managedFields: []
    name: w1
    namespace: default
    uid: a2bb40e4-3616-4279-82f5-3223548a63e0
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
    uid: 298af13f-f8f8-43e5-96b0-901b0ea66ca4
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
    uid: bb739b9d-fc1f-43f0-976d-37f389ee501f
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
    uid: 89e98567-57a4-44ce-a7fa-65b9db04a714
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
      time: "2026-12-31T12:27:26Z"
    name: master
    uid: b1054975-9fdb-495b-ba43-281fb4b90acc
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
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:26Z"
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
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: worker
    uid: 35ec0810-5b74-4cd9-bf00-e5afb19e7e50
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
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: >-
        1 of 3 nodes are updated with rendered-worker-88684b3d8de257bd; the drain of w2
        waits for pod vendor/guarded (The disruption budget guarded needs 1 healthy pods
        and has 1 currently)
      observedGeneration: 1
      reason: DrainBlocked
      status: "False"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: >-
        1 of 3 nodes are updated with rendered-worker-88684b3d8de257bd; the drain of w2
        waits for pod vendor/guarded (The disruption budget guarded needs 1 healthy pods
        and has 1 currently)
      observedGeneration: 1
      reason: DrainBlocked
      status: "True"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: RenderDegraded
    configuration:
      name: rendered-worker-df10a808daee896a
    degradedMachineCount: 0
    machineCount: 3
    observedGeneration: 1
    readyMachineCount: 1
    unavailableMachineCount: 1
    updatedMachineCount: 1
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    annotations:
      nodesmith.io/generated-by-controller-version: "0.2.0"
    generation: 1
    labels:
      machineconfiguration.openshift.io/role: worker
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nodesmith.io/generated-by-controller-version\":{}},\"f:labels\":{\".\":{},\"f:machineconfiguration.openshift.io/role\":{}}},\"f:spec\":{\".\":{},\"f:kernelArguments\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:26Z"
    name: 50-nodesmith-worker
    uid: 071b945f-77d9-4820-9fca-e85147bfa35f
  spec:
    kernelArguments:
    - a=1
    - b
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeTuning
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Valid\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:language\":{},\"f:pools\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:26Z"
    name: t
    uid: 9b449cfe-7dae-453d-9f86-d964e4929cba
  spec:
    profile:
    - data: |-
        [bootloader]
        cmdline=a=1 b
      name: t
    recommend:
    - machineConfigLabels:
        machineconfiguration.openshift.io/role: worker
      priority: 20
      profile: t
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: no mistake was found in its profiles and rules
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-31T12:27:26Z"
      message: nothing holds up its pools
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    language: 2
    pools:
    - kernelArguments:
      - a=1
      - b
      machineConfig: 50-nodesmith-worker
      name: worker
      nodeCount: 3
      profile: t
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 3
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"588dde6c-e0f5-4ac2-8c92-bf9d3cb74bf9\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:27Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: 588dde6c-e0f5-4ac2-8c92-bf9d3cb74bf9
    uid: 80dca834-1946-4118-8e45-d2934dd9f80e
  spec:
    boot:
      kernelArguments:
      - a=1
      - b
      pool: worker
      revision: 88684b3d8de257bd
  status:
    boot:
      bootID: "2"
      language: 2
      revision: 88684b3d8de257bd
      state: Applied
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"fcdcb446-3ff2-4e3c-b1e9-a044ef09b10b\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: fcdcb446-3ff2-4e3c-b1e9-a044ef09b10b
    uid: c695d33b-472c-4c58-b849-c82fc910b6f3
  spec:
    boot:
      kernelArguments:
      - a=1
      - b
      pool: worker
      revision: 88684b3d8de257bd
  status:
    boot:
      bootID: "1"
      language: 2
      message: it needs a reboot
      revision: 88684b3d8de257bd
      state: Pending
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"62ff83d8-3317-4e0a-8025-4bdf9a43fb18\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: w3
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w3
      uid: 62ff83d8-3317-4e0a-8025-4bdf9a43fb18
    uid: ede41a82-a276-472b-8094-b38756d89c84
  spec:
    boot:
      kernelArguments:
      - a=1
      - b
      pool: worker
      revision: 88684b3d8de257bd
  status:
    boot:
      bootID: "1"
      language: 2
      message: it needs a reboot
      revision: 88684b3d8de257bd
      state: Pending
hosts:
  w1:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=1 b
    boot/line: quiet a=1 b
    calls: |
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=1 b'
    proc/cmdline: quiet a=1 b
    proc/sys/kernel/random/boot_id: "2"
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
              "a=1",
              "b"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1",
            "b"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "88684b3d8de257bd",
              "2026-12-31T12:27:27.547531552Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "",
          "changes": []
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
              "a=1",
              "b"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1",
            "b"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "88684b3d8de257bd",
              "2026-12-31T12:27:27.547531552Z"
            ]
          ]
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {}
      }
  w2:
    boot/grub/grub.cfg: ""
    boot/line: quiet
    calls: ""
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "1",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [],
            "ownCgroupMode": "v2"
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
        "components": {}
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "1",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [],
            "ownCgroupMode": "v2"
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
        "components": {}
      }
  w3:
    boot/grub/grub.cfg: ""
    boot/line: quiet
    calls: ""
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/nodesmith/journal.copy.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "1",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [],
            "ownCgroupMode": "v2"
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
        "components": {}
      }
    var/lib/nodesmith/journal.json: |-
      {
        "format": 1,
        "boot": {
          "bootId": "1",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [],
            "ownCgroupMode": "v2"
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
        "components": {}
      }
