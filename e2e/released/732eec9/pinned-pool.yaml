time: "2026-12-31T12:27:30.296043698Z"
objects:
- apiVersion: v1
  kind: Node
  metadata:
    annotations:
      nfd.node.kubernetes.io/feature-labels: ruled,seen
      nodesmith.io/pinned-cpu-facts: "{\"facts\":{\"online\":\"0-7\",\"present\":\"0-7\"},\"profile\":\"e1cd33cb1a3ebe03\"}"
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      kubernetes.io/os: linux
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/pinned-cpu-facts\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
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
    uid: 2b02bb3d-62e7-4a33-90ee-ffc49e5e9f6e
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
      nfd.node.kubernetes.io/feature-labels: ruled,seen
      nodesmith.io/pinned-cpu-facts: "{\"facts\":{\"online\":\"0-7\",\"present\":\"0-7\"},\"profile\":\"e1cd33cb1a3ebe03\"}"
    labels:
      feature.node.kubernetes.io/ruled: "1"
      feature.node.kubernetes.io/seen: "1"
      kubernetes.io/os: linux
    managedFields:
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/pinned-cpu-facts\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}}}"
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
    name: w2
    uid: d342f347-1185-415b-bce4-e6ec0e9b0d9a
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
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 2
    labels:
      nfd.node.kubernetes.io/node-name: w1
    managedFields: []
    name: w1
    namespace: default
    uid: dcc72f1f-87f6-4ae7-b252-7d12ba61bbc1
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-3
            present: 0-7
    labels:
      seen: "1"
- apiVersion: nfd.k8s-sigs.io/v1alpha1
  kind: NodeFeature
  metadata:
    generation: 2
    labels:
      nfd.node.kubernetes.io/node-name: w2
    managedFields: []
    name: w2
    namespace: default
    uid: 1d3b335e-35f4-4a6f-be68-d6c490399ce9
  spec:
    features:
      attributes:
        nodesmith.cpu:
          elements:
            online: 0-3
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
    uid: 0df58c4a-abb4-45d8-ae15-5e6d18eaf267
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
    matchedNodes: 2
    rules:
    - matchedNodes: 2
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
      time: "2026-12-31T12:27:23Z"
    name: master
    uid: f7fed8f3-8b7b-4274-ae8f-d06f4f9defb9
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
      time: "2026-12-31T12:27:23Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{},\"f:source\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: worker
    uid: f874c74a-b36c-41c4-b657-916ba78fee40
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
    - lastTransitionTime: "2026-12-31T12:27:28Z"
      message: all nodes are updated with rendered-worker-a068611d99c6a22c
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:28Z"
      message: all nodes are updated with rendered-worker-a068611d99c6a22c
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
      name: rendered-worker-a068611d99c6a22c
      source:
      - apiVersion: machineconfiguration.openshift.io/v1
        kind: MachineConfig
        name: 50-nodesmith-worker
    degradedMachineCount: 0
    machineCount: 2
    observedGeneration: 1
    readyMachineCount: 2
    unavailableMachineCount: 0
    updatedMachineCount: 2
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
      time: "2026-12-31T12:27:25Z"
    name: 50-nodesmith-worker
    uid: 37d39913-1dc6-494f-aca3-3e8806038346
  spec:
    kernelArguments:
    - nosmt
    - isolcpus=2,3,4,5,6,7
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeTuning
  metadata:
    generation: 1
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{\".\":{},\"k:{\\\"type\\\":\\\"Degraded\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}},\"k:{\\\"type\\\":\\\"Valid\\\"}\":{\".\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:observedGeneration\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}},\"f:language\":{},\"f:pools\":{},\"f:warnings\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: t
    uid: 29a01390-3806-4170-80c9-2a2f7a48ed02
  spec:
    profile:
    - data: |-
        [bootloader]
        cmdline=nosmt isolcpus=${f:cpulist_invert:0,1}
        [sysctl]
        vm.swappiness=1
      name: t
    recommend:
    - machineConfigLabels:
        machineconfiguration.openshift.io/role: worker
      priority: 20
      profile: t
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:25Z"
      message: no mistake was found in its profiles and rules
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Valid
    - lastTransitionTime: "2026-12-31T12:27:25Z"
      message: "pool worker: the CPUs of w1, w2 have changed; the arguments stay pinned to the earlier CPU facts until the profile's text changes"
      observedGeneration: 1
      reason: HasWarnings
      status: "False"
      type: Degraded
    language: 2
    pools:
    - kernelArguments:
      - nosmt
      - isolcpus=2,3,4,5,6,7
      machineConfig: 50-nodesmith-worker
      name: worker
      nodeCount: 2
      profile: t
    warnings:
    - "pool worker: the CPUs of w1, w2 have changed; the arguments stay pinned to the earlier CPU facts until the profile's text changes"
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 4
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:runtime\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-runtime
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:25Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"2b02bb3d-62e7-4a33-90ee-ffc49e5e9f6e\\\"}\":{}}},\"f:spec\":{\"f:runtime\":{\"f:nodeTuning\":{},\"f:revision\":{},\"f:sysctl\":{}}}}"
      manager: nodesmith-runtime
      operation: Apply
      time: "2026-12-31T12:27:25Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"2b02bb3d-62e7-4a33-90ee-ffc49e5e9f6e\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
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
      uid: 2b02bb3d-62e7-4a33-90ee-ffc49e5e9f6e
    uid: fa61a720-0538-44ff-ae11-b1a1adc83e77
  spec:
    boot:
      kernelArguments:
      - nosmt
      - isolcpus=2,3,4,5,6,7
      pool: worker
      revision: a068611d99c6a22c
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
      revision: a068611d99c6a22c
      state: Applied
    runtime:
      language: 2
      revision: eef5e5b3dd336f49
      state: Applied
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 4
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"d342f347-1185-415b-bce4-e6ec0e9b0d9a\\\"}\":{}}},\"f:spec\":{\"f:runtime\":{\"f:nodeTuning\":{},\"f:revision\":{},\"f:sysctl\":{}}}}"
      manager: nodesmith-runtime
      operation: Apply
      time: "2026-12-31T12:27:25Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"d342f347-1185-415b-bce4-e6ec0e9b0d9a\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:26Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:runtime\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-runtime
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:27Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:28Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: d342f347-1185-415b-bce4-e6ec0e9b0d9a
    uid: 315b0cc1-d141-4995-8e81-5dc2b46f24d6
  spec:
    boot:
      kernelArguments:
      - nosmt
      - isolcpus=2,3,4,5,6,7
      pool: worker
      revision: a068611d99c6a22c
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
      revision: a068611d99c6a22c
      state: Applied
    runtime:
      language: 2
      revision: eef5e5b3dd336f49
      state: Applied
hosts:
  w1:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet nosmt isolcpus=2,3,4,5,6,7
    boot/line: quiet nosmt isolcpus=2,3,4,5,6,7
    calls: |
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'nosmt isolcpus=2,3,4,5,6,7'
    proc/cmdline: quiet nosmt isolcpus=2,3,4,5,6,7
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
              "nosmt",
              "isolcpus=2,3,4,5,6,7"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "nosmt",
            "isolcpus=2,3,4,5,6,7"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "a068611d99c6a22c",
              "2026-12-31T12:27:27.072521254Z"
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
                "60"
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
              "nosmt",
              "isolcpus=2,3,4,5,6,7"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "nosmt",
            "isolcpus=2,3,4,5,6,7"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "a068611d99c6a22c",
              "2026-12-31T12:27:27.072521254Z"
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
                "60"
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
  w2:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet nosmt isolcpus=2,3,4,5,6,7
    boot/line: quiet nosmt isolcpus=2,3,4,5,6,7
    calls: |
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'nosmt isolcpus=2,3,4,5,6,7'
    proc/cmdline: quiet nosmt isolcpus=2,3,4,5,6,7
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
              "nosmt",
              "isolcpus=2,3,4,5,6,7"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "nosmt",
            "isolcpus=2,3,4,5,6,7"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "a068611d99c6a22c",
              "2026-12-31T12:27:27.986199955Z"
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
                "60"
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
              "nosmt",
              "isolcpus=2,3,4,5,6,7"
            ],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "nosmt",
            "isolcpus=2,3,4,5,6,7"
          ],
          "unfinished": null,
          "attempt": null,
          "pool": "worker",
          "moves": [
            [
              "a068611d99c6a22c",
              "2026-12-31T12:27:27.986199955Z"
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
                "60"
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
