time: "2026-12-27T07:42:46.575058913Z"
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
      time: "2026-12-27T07:42:36Z"
    name: w1
    uid: 5b0464b8-9190-4a4f-a2c6-94b956d32ba6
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
      nodesmith.io/disruption: "{\"cordoned\":true,\"oneAtATime\":false,\"section\":\"boot\",\"started\":\"2026-12-27T07:42:39Z\"}"
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      kubernetes.io/os: linux
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/disruption\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}},\"f:spec\":{\"f:unschedulable\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-27T07:42:39Z"
    name: w2
    uid: 47765d14-a81e-44a8-95ea-ce10beb71fc2
  spec:
    unschedulable: true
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
      time: "2026-12-27T07:42:34Z"
    name: w3
    uid: 4a18dd6f-2113-47a0-acb9-c00936eecf86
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
      nfd.node.kubernetes.io/node-name: w1
    managedFields: []
    name: w1
    namespace: default
    uid: cd0e220e-43ae-4eae-ab36-439c922821c2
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
    uid: d45435c6-35a9-4187-8316-3e0c297d4e95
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
    uid: 0964303e-0e00-412a-a6bd-79945b7756ea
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
      time: "2026-12-27T07:42:34Z"
    name: r
    uid: 6fbfb26c-2972-4c4e-b3a5-99ef3e07d3f4
  spec:
    rules:
    - labels:
        ruled: "1"
      matchFeatures:
      - feature: nodesmith.cpu
      name: r
  status:
    conditions:
    - lastTransitionTime: "2026-12-27T07:42:34Z"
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
      time: "2026-12-27T07:42:34Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:34Z"
    name: master
    uid: 3638fefb-af0d-412e-8f12-63296ad40dd6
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
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-27T07:42:34Z"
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
      time: "2026-12-27T07:42:34Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:43Z"
    name: worker
    uid: 39c468f8-e52e-4113-8b6c-e1fe12b6c044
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
    - lastTransitionTime: "2026-12-27T07:42:35Z"
      message: 1 of 3 nodes are updated with rendered-worker-88684b3d8de257bd; working on w2
      observedGeneration: 1
      reason: Applying
      status: "False"
      type: Updated
    - lastTransitionTime: "2026-12-27T07:42:35Z"
      message: 1 of 3 nodes are updated with rendered-worker-88684b3d8de257bd; working on w2
      observedGeneration: 1
      reason: Applying
      status: "True"
      type: Updating
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-27T07:42:34Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-27T07:42:34Z"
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
      nodesmith.io/generated-by-controller-version: "0.1.0"
    generation: 1
    labels:
      machineconfiguration.openshift.io/role: worker
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nodesmith.io/generated-by-controller-version\":{}},\"f:labels\":{\".\":{},\"f:machineconfiguration.openshift.io/role\":{}}},\"f:spec\":{\".\":{},\"f:kernelArguments\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-27T07:42:35Z"
    name: 50-nodesmith-worker
    uid: 754fb13f-e7d5-4769-9a12-ad8c4027e016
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
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Valid\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:pools\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-27T07:42:35Z"
    name: t
    uid: 1e74e28f-6919-4d95-8f23-26e570d8f1db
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
    - lastTransitionTime: "2026-12-27T07:42:35Z"
      message: no mistake was found in its profiles and rules
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-27T07:42:35Z"
      message: nothing holds up its pools
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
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
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"5b0464b8-9190-4a4f-a2c6-94b956d32ba6\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-27T07:42:35Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:37Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: 5b0464b8-9190-4a4f-a2c6-94b956d32ba6
    uid: 11b4e5c6-f233-4b88-b39d-f7d0583db395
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
      revision: 88684b3d8de257bd
      state: Applied
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 2
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"47765d14-a81e-44a8-95ea-ce10beb71fc2\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-27T07:42:35Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:43Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\"f:permit\":{\".\":{},\"f:revision\":{},\"f:section\":{},\"f:time\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-27T07:42:42Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: 47765d14-a81e-44a8-95ea-ce10beb71fc2
    uid: 9710ba7b-e334-4732-9c1e-34a3d18167e3
  spec:
    boot:
      kernelArguments:
      - a=1
      - b
      pool: worker
      revision: 88684b3d8de257bd
    permit:
      revision: 88684b3d8de257bd
      section: boot
      time: "2026-12-27T07:42:42Z"
  status:
    boot:
      bootID: "1"
      message: rebooting
      revision: 88684b3d8de257bd
      state: Applying
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"4a18dd6f-2113-47a0-acb9-c00936eecf86\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-27T07:42:35Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-27T07:42:40Z"
    name: w3
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w3
      uid: 4a18dd6f-2113-47a0-acb9-c00936eecf86
    uid: 3d8e8b66-a49a-44a5-b3e6-16b38b2b7569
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
      message: it needs a reboot
      revision: 88684b3d8de257bd
      state: Pending
hosts:
  w1:
    boot/grub/grub.cfg: ""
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
              "2026-12-27T07:42:37.595170104Z"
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
          "staged": [
            "a=1",
            "b"
          ],
          "unfinished": null,
          "attempt": {
            "revision": "88684b3d8de257bd",
            "bootId": "1"
          },
          "pool": "worker",
          "moves": [
            [
              "88684b3d8de257bd",
              "2026-12-27T07:42:43.141161311Z"
            ]
          ]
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
