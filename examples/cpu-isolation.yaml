# A pool of the nodes labelled node-role.kubernetes.io/realtime, which keep the first CPU of each
# socket for the system and isolate the others. Labelling a node reboots it.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfigPool
metadata:
  name: realtime
spec:
  nodeSelector:
    matchLabels:
      node-role.kubernetes.io/realtime: ""
  # On OpenShift the pool must take the role worker too.
  machineConfigSelector:
    matchLabels:
      machineconfiguration.openshift.io/role: realtime
---
apiVersion: nodesmith.io/v1alpha1
kind: NodeTuning
metadata:
  name: cpu-isolation
spec:
  profile:
    - name: cpu-isolation
      data: |
        [variables]
        isolated=${f:calc_isolated_cores:1}

        [bootloader]
        cmdline=isolcpus=managed_irq,domain,${isolated} nohz_full=${isolated} rcu_nocbs=${isolated}

        [sysctl]
        vm.stat_interval=10

        [vm]
        transparent_hugepages=never
  recommend:
    - profile: cpu-isolation
      priority: 10
      machineConfigLabels:
        machineconfiguration.openshift.io/role: realtime
