time: "2026-12-31T12:27:36.758931342Z"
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
      time: "2026-12-31T12:27:35Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:conditions\":{\"k:{\\\"type\\\":\\\"NodeTuned\\\"}\":{\".\":{},\"f:lastHeartbeatTime\":{},\"f:lastTransitionTime\":{},\"f:message\":{},\"f:reason\":{},\"f:status\":{},\"f:type\":{}}}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:36Z"
    name: w1
    uid: fcb3a139-7386-4d96-b1d7-8dc79790816b
  spec: {}
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:36Z"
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
      nodesmith.io/disruption: "{\"annotated\":[\"cluster-autoscaler.kubernetes.io/scale-down-disabled\",\"karpenter.sh/do-not-disrupt\"],\"bootID\":\"1\",\"cordoned\":true,\"oneAtATime\":false,\"phase\":\"Permitted\",\"section\":\"boot\",\"since\":\"2026-12-31T12:27:36Z\",\"started\":\"2026-12-31T12:27:35Z\"}"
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
      time: "2026-12-31T12:27:34Z"
    - apiVersion: v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:annotations\":{\".\":{},\"f:cluster-autoscaler.kubernetes.io/scale-down-disabled\":{},\"f:karpenter.sh/do-not-disrupt\":{},\"f:nfd.node.kubernetes.io/feature-labels\":{},\"f:nodesmith.io/disruption\":{}},\"f:labels\":{\"f:feature.node.kubernetes.io/ruled\":{},\"f:feature.node.kubernetes.io/seen\":{}}},\"f:spec\":{\"f:unschedulable\":{}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:36Z"
    name: w2
    uid: d7b4734f-2ee1-4372-b0b0-7f689e4675bc
  spec:
    unschedulable: true
  status:
    allocatable:
      cpu: "4"
    capacity:
      cpu: "4"
    conditions:
    - lastHeartbeatTime: null
      lastTransitionTime: "2026-12-31T12:27:34Z"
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
    uid: 5904a7f2-e99c-4112-ab16-a5de794677e1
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
    uid: 184d7c7b-f3f8-43dc-b2b4-7d9ba0951350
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
      time: "2026-12-31T12:27:31Z"
    name: r
    uid: 12b7a66b-1066-41d9-ab7f-4bdd6ebe7247
  spec:
    rules:
    - labels:
        ruled: "1"
      matchFeatures:
      - feature: nodesmith.cpu
      name: r
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:31Z"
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
      time: "2026-12-31T12:27:31Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:31Z"
    name: master
    uid: 2451b707-6b82-47e7-bcd6-3ce4d48fa3b9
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
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: all nodes are updated with rendered-master-df10a808daee896a
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:31Z"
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
      time: "2026-12-31T12:27:31Z"
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:configuration\":{\".\":{},\"f:name\":{}},\"f:degradedMachineCount\":{},\"f:machineCount\":{},\"f:observedGeneration\":{},\"f:readyMachineCount\":{},\"f:unavailableMachineCount\":{},\"f:updatedMachineCount\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:36Z"
    name: worker
    uid: 2d288576-cf09-45db-b46d-786c9ada54ad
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
    - lastTransitionTime: "2026-12-31T12:27:34Z"
      message: 1 of 2 nodes are updated with rendered-worker-bf20f0c1de9479ba; working on w2
      observedGeneration: 1
      reason: Applying
      status: "False"
      type: Updated
    - lastTransitionTime: "2026-12-31T12:27:34Z"
      message: 1 of 2 nodes are updated with rendered-worker-bf20f0c1de9479ba; working on w2
      observedGeneration: 1
      reason: Applying
      status: "True"
      type: Updating
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: nothing has failed
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: NodeDegraded
    - lastTransitionTime: "2026-12-31T12:27:31Z"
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
    updatedMachineCount: 1
- apiVersion: machineconfiguration.openshift.io/v1
  kind: MachineConfig
  metadata:
    generation: 1
    labels:
      machineconfiguration.openshift.io/role: worker
    managedFields: []
    name: m
    uid: a34522b2-86f0-4e10-8be1-396e228e207a
  spec:
    config:
      ignition:
        version: "3.2.0"
      storage:
        files:
        - contents:
            source: data:,secret
          path: /etc/own
    kernelArguments:
    - a=1
- apiVersion: machineconfiguration.openshift.io/v1
  kind: KubeletConfig
  metadata:
    generation: 1
    managedFields:
    - apiVersion: machineconfiguration.openshift.io/v1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\".\":{},\"f:conditions\":{},\"f:observedGeneration\":{}}}"
      manager: nodesmith
      operation: Update
      subresource: status
      time: "2026-12-31T12:27:33Z"
    name: k
    uid: f1356cea-d03b-4474-b7c8-48f6a3946e13
  spec:
    kubeletConfig:
      maxPods: 250
    machineConfigPoolSelector:
      matchLabels:
        pools.operator.machineconfiguration.openshift.io/worker: ""
  status:
    conditions:
    - lastTransitionTime: "2026-12-31T12:27:33Z"
      message: it is in effect on all 2 nodes of worker
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Applied
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: it is in effect on all 2 nodes of worker
      observedGeneration: 1
      reason: AsExpected
      status: "False"
      type: Degraded
    - lastTransitionTime: "2026-12-31T12:27:31Z"
      message: it is in effect on all 2 nodes of worker
      observedGeneration: 1
      reason: AsExpected
      status: "True"
      type: Success
    observedGeneration: 1
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 6
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"fcb3a139-7386-4d96-b1d7-8dc79790816b\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:config\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-31T12:27:31Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:32Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"fcb3a139-7386-4d96-b1d7-8dc79790816b\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:hostFiles\":{},\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:34Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:35Z"
    name: w1
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w1
      uid: fcb3a139-7386-4d96-b1d7-8dc79790816b
    uid: 1f77f376-4d00-4519-a574-102607b5a09c
  spec:
    boot:
      hostFiles:
        files:
          /etc/own:
            contents: c2VjcmV0
      kernelArguments:
      - a=1
      pool: worker
      revision: bf20f0c1de9479ba
    kubelet:
      config:
        maxPods: 250
      revision: 6a7a77b224d805e5
  status:
    boot:
      bootID: "2"
      language: 2
      revision: bf20f0c1de9479ba
      state: Applied
    kubelet:
      language: 2
      revision: 6a7a77b224d805e5
      state: Applied
      timing:
        currentSeconds: 40
        wantedSeconds: 40
- apiVersion: nodesmith.io/v1alpha1
  kind: NodeState
  metadata:
    generation: 5
    managedFields:
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"d7b4734f-2ee1-4372-b0b0-7f689e4675bc\\\"}\":{}}},\"f:spec\":{\"f:kubelet\":{\"f:config\":{},\"f:revision\":{}}}}"
      manager: nodesmith-kubelet
      operation: Apply
      time: "2026-12-31T12:27:31Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:kubelet\":{\"f:language\":{},\"f:revision\":{},\"f:state\":{},\"f:timing\":{\"f:currentSeconds\":{},\"f:wantedSeconds\":{}}}}}"
      manager: nodesmith-applier-kubelet
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:33Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:metadata\":{\"f:ownerReferences\":{\"k:{\\\"uid\\\":\\\"d7b4734f-2ee1-4372-b0b0-7f689e4675bc\\\"}\":{}}},\"f:spec\":{\"f:boot\":{\"f:hostFiles\":{},\"f:kernelArguments\":{},\"f:pool\":{},\"f:revision\":{}}}}"
      manager: nodesmith-boot
      operation: Apply
      time: "2026-12-31T12:27:34Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:status\":{\"f:boot\":{\"f:bootID\":{},\"f:language\":{},\"f:message\":{},\"f:revision\":{},\"f:state\":{}}}}"
      manager: nodesmith-applier-boot
      operation: Apply
      subresource: status
      time: "2026-12-31T12:27:36Z"
    - apiVersion: nodesmith.io/v1alpha1
      fieldsType: FieldsV1
      fieldsV1: "{\"f:spec\":{\"f:permit\":{\".\":{},\"f:revision\":{},\"f:section\":{},\"f:time\":{}}}}"
      manager: nodesmith
      operation: Update
      time: "2026-12-31T12:27:36Z"
    name: w2
    ownerReferences:
    - apiVersion: v1
      kind: Node
      name: w2
      uid: d7b4734f-2ee1-4372-b0b0-7f689e4675bc
    uid: 4a8104a8-847c-46fa-b579-0d689a1bc740
  spec:
    boot:
      hostFiles:
        files:
          /etc/own:
            contents: c2VjcmV0
      kernelArguments:
      - a=1
      pool: worker
      revision: bf20f0c1de9479ba
    kubelet:
      config:
        maxPods: 250
      revision: 6a7a77b224d805e5
    permit:
      revision: bf20f0c1de9479ba
      section: boot
      time: "2026-12-31T12:27:36Z"
  status:
    boot:
      bootID: "1"
      language: 2
      message: rebooting
      revision: bf20f0c1de9479ba
      state: Applying
    kubelet:
      language: 2
      revision: 6a7a77b224d805e5
      state: Applied
      timing:
        currentSeconds: 40
        wantedSeconds: 40
hosts:
  w1:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=1
    boot/line: quiet a=1
    calls: |
      systemctl restart kubelet
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=1'
    etc/own: secret
    etc/tmpfiles.d/nodesmith.conf: |
      # Written by nodesmith, whose settings may change CPUs and memory.
      r! "/var/lib/kubelet/cpu_manager_state"
      r! "/var/lib/kubelet/memory_manager_state"
    proc/cmdline: quiet a=1
    proc/sys/kernel/random/boot_id: "2"
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/kubelet/config.yaml: |
      healthzPort: 0
      port: 6443
      maxPods: 250
    var/lib/nodesmith/files/9148c51b818aea47.json: "{\"files\":{\"/etc/own\":{\"contents\":\"c2VjcmV0\"}}}"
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
              "bf20f0c1de9479ba",
              "2026-12-31T12:27:35.376325228Z"
            ]
          ],
          "files": {
            "running": "9148c51b818aea47",
            "staged": "9148c51b818aea47",
            "isUnfinished": false,
            "replaced": {
              "/etc/own": true
            },
            "folders": [],
            "units": {}
          }
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/maxPods": {
                "own": null,
                "ours": 250
              }
            },
            "trial": null,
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
              "bf20f0c1de9479ba",
              "2026-12-31T12:27:35.376325228Z"
            ]
          ],
          "files": {
            "running": "9148c51b818aea47",
            "staged": "9148c51b818aea47",
            "isUnfinished": false,
            "replaced": {
              "/etc/own": true
            },
            "folders": [],
            "units": {}
          }
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/maxPods": {
                "own": null,
                "ours": 250
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/var/lib/kubelet/config.yaml",
              "healthzPort: 0\nport: 6443\n"
            ]
          }
        }
      }
    var/lib/nodesmith/replaced/bc13b79934e1fb62: |
      own
  w2:
    boot/grub/grub.cfg: |
      linux /vmlinuz quiet a=1
    boot/line: quiet a=1
    calls: |
      systemctl restart kubelet
      update-grub
      systemctl reboot
    etc/default/grub.d/zz-nodesmith.cfg: |
      # Written by nodesmith, which overwrites edits.
      GRUB_CMDLINE_LINUX_DEFAULT="$GRUB_CMDLINE_LINUX_DEFAULT "'a=1'
    etc/own: secret
    etc/tmpfiles.d/nodesmith.conf: |
      # Written by nodesmith, whose settings may change CPUs and memory.
      r! "/var/lib/kubelet/cpu_manager_state"
      r! "/var/lib/kubelet/memory_manager_state"
    proc/cmdline: |
      quiet
    proc/sys/kernel/random/boot_id: |
      1
    run/systemd/system/mark: ""
    sys/fs/cgroup/cgroup.controllers: ""
    var/lib/kubelet/config.yaml: |
      healthzPort: 0
      port: 6443
      maxPods: 250
    var/lib/nodesmith/files/9148c51b818aea47.json: "{\"files\":{\"/etc/own\":{\"contents\":\"c2VjcmV0\"}}}"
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
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": {
            "revision": "bf20f0c1de9479ba",
            "bootId": "1",
            "askedAt": "2026-12-31T12:27:36.090765728Z",
            "accepted": true
          },
          "pool": "worker",
          "moves": [
            [
              "bf20f0c1de9479ba",
              "2026-12-31T12:27:36.090765728Z"
            ]
          ],
          "files": {
            "running": "",
            "staged": "9148c51b818aea47",
            "isUnfinished": false,
            "replaced": {
              "/etc/own": true
            },
            "folders": [],
            "units": {}
          }
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/maxPods": {
                "own": null,
                "ours": 250
              }
            },
            "trial": null,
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
          "bootId": "1",
          "running": {
            "own": [
              "quiet"
            ],
            "ours": [],
            "ownCgroupMode": "v2"
          },
          "staged": [
            "a=1"
          ],
          "unfinished": null,
          "attempt": {
            "revision": "bf20f0c1de9479ba",
            "bootId": "1",
            "askedAt": "2026-12-31T12:27:36.090765728Z",
            "accepted": true
          },
          "pool": "worker",
          "moves": [
            [
              "bf20f0c1de9479ba",
              "2026-12-31T12:27:36.090765728Z"
            ]
          ],
          "files": {
            "running": "",
            "staged": "9148c51b818aea47",
            "isUnfinished": false,
            "replaced": {
              "/etc/own": true
            },
            "folders": [],
            "units": {}
          }
        },
        "runtime": {
          "bootId": "",
          "changes": []
        },
        "components": {
          "kubelet": {
            "changes": {
              "/maxPods": {
                "own": null,
                "ours": 250
              }
            },
            "trial": null,
            "failure": null,
            "original": [
              "/var/lib/kubelet/config.yaml",
              "healthzPort: 0\nport: 6443\n"
            ]
          }
        }
      }
    var/lib/nodesmith/replaced/bc13b79934e1fb62: |
      own
