{{- /* Written by crd-gen from src/api; run `make crds` instead of editing it. */}}
{{- if and true (include "nodesmith.mayInstallCRD" (list . "nodestates.nodesmith.io")) }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    helm.sh/resource-policy: keep
  labels:
    app.kubernetes.io/part-of: nodesmith
  name: nodestates.nodesmith.io
spec:
  group: nodesmith.io
  names:
    kind: NodeState
    plural: nodestates
    singular: nodestate
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.boot.state
      name: Boot
      type: string
    - jsonPath: .status.runtime.state
      name: Runtime
      type: string
    - jsonPath: .status.kubelet.state
      name: Kubelet
      type: string
    - jsonPath: .status.controlPlane.state
      name: ControlPlane
      type: string
    - jsonPath: .status.reboot.state
      name: Reboot
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          What the operator wants of the host of the Node with this name, and what was
          found there.
        properties:
          spec:
            description: >-
              What the operator wants of one host. A section that is left out changes
              nothing; one that holds only its revision asks for the host's original values.
            properties:
              assignment:
                description: Which revision of which pool the sections come from.
                properties:
                  history:
                    description: The last ten revisions that the host was given whole. It has the last of them.
                    items:
                      description: A revision that a host has been given.
                      properties:
                        id:
                          description: The name of its PoolRevision.
                          type: string
                        number:
                          description: Its number in the pool's history.
                          format: uint32
                          minimum: 0.0
                          type: integer
                        pool:
                          description: The pool whose revision it is.
                          type: string
                        time:
                          description: When it was given.
                          format: date-time
                          type: string
                      required:
                      - id
                      - number
                      - pool
                      - time
                      type: object
                    type: array
                  inputs:
                    description: >-
                      The digest of the node's labels and facts that its settings were worked out
                      from. Under a revision with HostConfigs, a slash and the digest of the objects that
                      bear on this node follow.
                    type: string
                  keptDuring:
                    description: "Set once the pool is deleted: the node keeps its settings while its new pool's have this digest."
                    type: string
                  labels:
                    additionalProperties:
                      description: A label of ours that a node's pool or profile rests on.
                      properties:
                        by:
                          description: The rule that gives it, in words.
                          type: string
                        isMatched:
                          description: >-
                            Whether a NodeTuning's `match` rests on it, so that its loss counts even within
                            the pool.
                          type: boolean
                        value:
                          description: Its value.
                          type: string
                      required:
                      - by
                      - value
                      type: object
                    description: >-
                      The labels of ours that put the node in its pool. If it loses one, it stays
                      there.
                    type: object
                  offer:
                    description: The next revision, while the host has yet to begin on it.
                    properties:
                      basis:
                        description: >-
                          Under a revision with HostConfigs, the digest of the objects that bear on this
                          node.
                        type: string
                      before:
                        description: The sections that come back if it is withdrawn.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      bootID:
                        description: The boot in which it was made.
                        type: string
                      id:
                        description: The name of its PoolRevision.
                        type: string
                      isPermitted:
                        description: >-
                          Whether the host has had a permit for it, and with that the rest of the
                          revision.
                        type: boolean
                      number:
                        description: Its number in the pool's history.
                        format: uint32
                        minimum: 0.0
                        type: integer
                      sections:
                        description: The sections that it changes, and that take a permit.
                        items:
                          description: A section of a NodeState.
                          enum:
                          - boot
                          - runtime
                          - kubelet
                          - controlPlane
                          - reboot
                          type: string
                        type: array
                    required:
                    - id
                    - number
                    - sections
                    type: object
                  owed:
                    description: The sections that must still be applied before the node's turn is over.
                    items:
                      description: A section of a NodeState.
                      enum:
                      - boot
                      - runtime
                      - kubelet
                      - controlPlane
                      - reboot
                      type: string
                    type: array
                  pool:
                    default: ""
                    description: The node's pool. It changes only when the node is moved on purpose.
                    type: string
                  sizes:
                    description: The node's size as it was when each value was first worked out from it.
                    items:
                      description: What one value of a node's settings is worked out from.
                      properties:
                        cpus:
                          description: Its CPUs.
                          format: int64
                          type: integer
                        memoryBytes:
                          description: The node's memory.
                          format: int64
                          type: integer
                        rule:
                          description: The value as it is written, such as `25% in pages of 2Mi`.
                          type: string
                      required:
                      - cpus
                      - memoryBytes
                      - rule
                      type: object
                    type: array
                  written:
                    description: >-
                      The digest of the sections as they were written, by which an edit by hand is
                      noticed.
                    type: string
                type: object
              baseline:
                description: How the node was before its last change.
                properties:
                  faults:
                    description: What was wrong with the node.
                    items:
                      type: string
                    type: array
                  firstTry:
                    description: >-
                      Set while the node is the first of its pool to try the settings that its labels
                      or CPUs have chosen.
                    type: boolean
                  live:
                    description: Whether the change takes no permit.
                    type: boolean
                  policy:
                    description: The RolloutPolicy that says what healthy is for this change.
                    type: string
                  revision:
                    description: The revision that the change is for. A change of timing alone has none.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  time:
                    description: When the change began.
                    format: date-time
                    type: string
                  wasBroken:
                    description: >-
                      Whether the node had failed on its pool's stable revision, so that it says
                      nothing of this one.
                    type: boolean
                  workloads:
                    description: >-
                      The workloads of `health.pods` that had a Ready pod on it, as
                      `namespace/Kind/name`.
                    items:
                      type: string
                    type: array
                required:
                - time
                type: object
              boot:
                description: Settings that take a reboot.
                properties:
                  confirmedBoot:
                    description: Of a section that was stored before there was `confirmedTrial`.
                    type: string
                  disruptionPolicy:
                    description: The pool's `nodeDisruptionPolicy`.
                    properties:
                      files:
                        description: >-
                          A file takes the entry with the longest path that is its own or a folder above
                          it.
                        items:
                          description: What a change below one path takes.
                          properties:
                            actions:
                              description: In order.
                              items:
                                description: One thing that a change takes.
                                properties:
                                  reload:
                                    description: For `Reload`.
                                    properties:
                                      serviceName:
                                        description: Such as `example.service`.
                                        type: string
                                    required:
                                    - serviceName
                                    type: object
                                  restart:
                                    description: For `Restart`.
                                    properties:
                                      serviceName:
                                        description: Such as `example.service`.
                                        type: string
                                    required:
                                    - serviceName
                                    type: object
                                  type:
                                    description: "`None` and `Reboot` stand alone."
                                    enum:
                                    - None
                                    - Drain
                                    - DaemonReload
                                    - Reload
                                    - Restart
                                    - Reboot
                                    type: string
                                required:
                                - type
                                type: object
                              maxItems: 10
                              type: array
                            path:
                              description: A file or a folder.
                              type: string
                          required:
                          - actions
                          - path
                          type: object
                        maxItems: 50
                        type: array
                      units:
                        description: A drop-in counts as its unit.
                        items:
                          description: What a change of one unit takes.
                          properties:
                            actions:
                              description: In order.
                              items:
                                description: One thing that a change takes.
                                properties:
                                  reload:
                                    description: For `Reload`.
                                    properties:
                                      serviceName:
                                        description: Such as `example.service`.
                                        type: string
                                    required:
                                    - serviceName
                                    type: object
                                  restart:
                                    description: For `Restart`.
                                    properties:
                                      serviceName:
                                        description: Such as `example.service`.
                                        type: string
                                    required:
                                    - serviceName
                                    type: object
                                  type:
                                    description: "`None` and `Reboot` stand alone."
                                    enum:
                                    - None
                                    - Drain
                                    - DaemonReload
                                    - Reload
                                    - Restart
                                    - Reboot
                                    type: string
                                required:
                                - type
                                type: object
                              maxItems: 10
                              type: array
                            name:
                              description: Such as `example.service`.
                              type: string
                          required:
                          - actions
                          - name
                          type: object
                        maxItems: 50
                        type: array
                    type: object
                  files:
                    description: Where the files and units of the pool's MachineConfigs are stored.
                    properties:
                      digest:
                        description: The digest of the files.
                        type: string
                      name:
                        description: The name of their SealedFileSet.
                        type: string
                      sealedFor:
                        description: The public key that the applier has asked with.
                        type: string
                      sealedKey:
                        description: The set's key, which only that applier can open.
                        type: string
                    required:
                    - digest
                    - name
                    type: object
                  format:
                    description: An applier that does not know this format leaves the section alone.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  formerPool:
                    description: The same.
                    type: string
                  hostFiles:
                    description: >-
                      The files and units themselves, in a section that was stored before there were
                      SealedFileSets.
                    properties:
                      files:
                        additionalProperties:
                          description: One file, folder or link of a host.
                          properties:
                            append:
                              description: Whether the contents go after those of the host's own file.
                              type: boolean
                            contents:
                              default: ""
                              description: In base64.
                              type: string
                            copy:
                              description: >-
                                The operator's Secret that has its contents. That name stands for them in every
                                digest.
                              type: string
                            directory:
                              description: Makes it a folder instead, whose mode is 0755 or the one that it has.
                              type: boolean
                            group:
                              description: A name or a number.
                              type: string
                            link:
                              description: Makes it a symbolic link to this path instead.
                              type: string
                            mask:
                              description: Makes it a link to `/dev/null` instead, which masks a unit.
                              type: boolean
                            mode:
                              description: Left out, it is 0644, or that of the file which is appended to.
                              format: int32
                              type: integer
                            onChange:
                              description: What a change of it takes in place of a reboot.
                              items:
                                description: >-
                                  One thing that a change of a HostConfig's file takes. It has one of the two
                                  fields.
                                properties:
                                  reload:
                                    description: A unit to reload.
                                    type: string
                                  restart:
                                    description: A unit to restart.
                                    type: string
                                type: object
                              type: array
                            salt:
                              description: >-
                                From that Secret. It keeps short contents from being guessed by the name of
                                their SealedFileSet.
                              type: string
                            unmask:
                              description: Takes away the host's own link to `/dev/null`, and leaves anything else.
                              type: boolean
                            user:
                              description: A name or a number.
                              type: string
                          type: object
                        description: By path. Units and their drop-ins are among them.
                        type: object
                      units:
                        additionalProperties:
                          type: boolean
                        description: Whether each of these units is enabled.
                        type: object
                    type: object
                  keptDuring:
                    description: Of a section that was stored before there was `assignment`, which holds it now.
                    type: string
                  kernelArguments:
                    description: Arguments to add to the host's own, in order.
                    items:
                      type: string
                    type: array
                  pool:
                    description: The MachineConfigPool that the arguments come from.
                    type: string
                  revision:
                    description: Identifies this content. The status repeats it once the host has acted on it.
                    type: string
                  trial:
                    description: Asks for new arguments to be booted once before they become the default.
                    properties:
                      repair:
                        description: >-
                          Set on the way back from a revision that has failed or is undone. It is
                          confirmed once all of it is applied, however the node is.
                        type: boolean
                      required:
                        description: Whether a host that cannot boot an entry once refuses new arguments.
                        type: boolean
                      timeoutSeconds:
                        description: How long after its start the host falls back.
                        format: int64
                        type: integer
                    required:
                    - required
                    - timeoutSeconds
                    type: object
                required:
                - revision
                type: object
              confirmedTrial:
                description: The `trialID` of the last trial in which the node was seen healthy.
                type: string
              controlPlane:
                description: Settings of the control plane's static pods.
                properties:
                  format:
                    description: An applier that does not know this format leaves the section alone.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  nodeMonitorGracePeriod:
                    description: The controller manager's `--node-monitor-grace-period`.
                    type: string
                  notReadyTolerationSeconds:
                    description: The API server's `--default-not-ready-toleration-seconds`.
                    format: int32
                    minimum: 0.0
                    type: integer
                  originalFlags:
                    additionalProperties:
                      type: string
                    description: "For a node that kubeadm has set up with nodesmith's flags: what each flag would have been, or \"\" for none."
                    type: object
                  probes:
                    description: Probes of the controller manager and the scheduler.
                    properties:
                      initialDelaySeconds:
                        description: >-
                          Seconds before the first probe. Left out, the host's value is raised to at
                          least 30.
                        format: int32
                        minimum: 0.0
                        type: integer
                      timeoutSeconds:
                        description: >-
                          Seconds before a probe fails. Left out, the host's value is raised to at least
                          5.
                        format: int32
                        minimum: 1.0
                        type: integer
                    type: object
                  revision:
                    description: Identifies this content. The status repeats it once the host has acted on it.
                    type: string
                  unreachableTolerationSeconds:
                    description: The API server's `--default-unreachable-toleration-seconds`.
                    format: int32
                    minimum: 0.0
                    type: integer
                required:
                - revision
                type: object
              kubelet:
                description: Settings that take a kubelet restart.
                properties:
                  config:
                    description: Other fields, as the kubelet's file has them.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  eventedPleg:
                    description: The feature gate `EventedPLEG`.
                    type: boolean
                  format:
                    description: An applier that does not know this format leaves the section alone.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  nodeLeaseDurationSeconds:
                    description: The duration of the node's Lease.
                    format: int32
                    minimum: 1.0
                    type: integer
                  nodeStatusUpdateFrequency:
                    description: How often the kubelet computes its status.
                    type: string
                  revision:
                    description: Identifies this content. The status repeats it once the host has acted on it.
                    type: string
                required:
                - revision
                type: object
              kubeletVersion:
                description: >-
                  The version of the Node's kubelet, while `kubelet` has fields that are checked
                  against it.
                type: string
              permit:
                description: >-
                  Lets the host reboot or restart what one section needs. Without it, the host
                  only reports.
                properties:
                  bootID:
                    description: The boot in which the host may begin.
                    type: string
                  revision:
                    description: Its revision.
                    type: string
                  section:
                    description: The section that may be applied.
                    enum:
                    - boot
                    - runtime
                    - kubelet
                    - controlPlane
                    - reboot
                    type: string
                  time:
                    description: When the permit was given.
                    format: date-time
                    type: string
                  until:
                    description: The host may not begin after this time, by the API server's clock.
                    format: date-time
                    type: string
                  upTo:
                    description: >-
                      The most that the host may do. A drain has been made for `DrainAndRestart` and
                      `DrainAndReboot`.
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                required:
                - revision
                - section
                - time
                type: object
              reboot:
                description: A reboot that a person or the host's package manager has asked for.
                properties:
                  bootID:
                    description: The boot that is to end. Any reboot does that.
                    type: string
                  fileSeenIn:
                    description: The boot in which that file came. In a later one it asks for nothing.
                    type: string
                  revision:
                    description: Identifies the request. The status repeats it once the host has acted on it.
                    type: string
                  whenFileExists:
                    description: The host says whether it has this file.
                    type: string
                required:
                - revision
                type: object
              runtime:
                description: Kernel settings that apply at once.
                properties:
                  deferred:
                    description: Makes a change wait for the host's next reboot.
                    properties:
                      always:
                        description: Whether a change to another profile waits too, and not only an edit of this one.
                        type: boolean
                      digest:
                        description: >-
                          The digest of the profile's own settings, where HostConfigs add others, which
                          do not wait.
                        type: string
                      profile:
                        description: The profile's name.
                        type: string
                    required:
                    - always
                    - profile
                    type: object
                  format:
                    description: An applier that does not know this format leaves the section alone.
                    format: uint32
                    minimum: 0.0
                    type: integer
                  nodeTuning:
                    description: The NodeTuning whose rule chose the profile.
                    type: string
                  reapply:
                    description: Whether a value that something else has changed is set again.
                    type: boolean
                  reapplySysctl:
                    description: >-
                      Whether the host's `sysctl.d` wins over these sysctls. Left out, it wins over
                      stock values only.
                    type: boolean
                  revision:
                    description: Identifies this content. The status repeats it once the host has acted on it.
                    type: string
                  settings:
                    description: The settings of a profile's other sections, and all stock values.
                    items:
                      description: One key of a profile's section.
                      properties:
                        devices:
                          description: Shell patterns for the devices that get it, where `!` excludes.
                          type: string
                        devicesUdevRegex:
                          description: A pattern that those devices' udev properties must fit.
                          type: string
                        key:
                          description: The key.
                          type: string
                        section:
                          description: The kind of section, such as `cpu`.
                          type: string
                        stock:
                          description: >-
                            Whether it is from a stock profile, so that a host which lacks it passes over
                            it.
                          type: boolean
                        value:
                          description: Its value.
                          type: string
                      required:
                      - key
                      - section
                      - value
                      type: object
                    type: array
                  sysctl:
                    description: Sysctls by dotted name, in the order that they are set.
                    items:
                      description: One kernel setting.
                      properties:
                        key:
                          description: Its name or path.
                          type: string
                        value:
                          description: Its value.
                          type: string
                      required:
                      - key
                      - value
                      type: object
                    type: array
                  sysfs:
                    description: Files under `/sys` by path, in the order that they are set.
                    items:
                      description: One kernel setting.
                      properties:
                        key:
                          description: Its name or path.
                          type: string
                        value:
                          description: Its value.
                          type: string
                      required:
                      - key
                      - value
                      type: object
                    type: array
                required:
                - revision
                type: object
              trial:
                description: >-
                  Has the host undo a change of `boot`, `runtime` or `kubelet` by itself, unless
                  that is confirmed in time.
                properties:
                  repair:
                    description: >-
                      Set on the way back from a revision that has failed or is undone. It is
                      confirmed once all of it is applied, however the node is.
                    type: boolean
                  required:
                    description: Whether a host that cannot boot an entry once refuses new arguments.
                    type: boolean
                  timeoutSeconds:
                    description: How long after its start the host falls back.
                    format: int64
                    type: integer
                required:
                - required
                - timeoutSeconds
                type: object
            type: object
          status:
            description: What the host reports for each section.
            properties:
              boot:
                description: The status of `spec.boot`.
                properties:
                  afterKubelet:
                    description: "Of `boot`: whether the kubelet's change must come before the reboot."
                    type: boolean
                  bootID:
                    description: The boot in which this was found.
                    type: string
                  cgroupMode:
                    description: "Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments."
                    enum:
                    - v1
                    - v2
                    - ""
                    type: string
                  hasSentinel:
                    description: "Of `reboot`: whether the host has the file `whenFileExists`."
                    type: boolean
                  impact:
                    description: "Of `boot`: what the change costs, if it is one of files that takes no reboot."
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                  message:
                    description: What went wrong, and how to fix it.
                    type: string
                  needsDrain:
                    description: Whether the node must be drained before this restart.
                    type: boolean
                  oneAtATime:
                    description: Whether the change is to be made on one node of the cluster at a time.
                    type: boolean
                  publicKey:
                    description: "Of `boot`: set while the applier lacks the files, and asks for their key."
                    type: string
                  readings:
                    description: >-
                      The settings that do not read exactly as they are wanted; the others do. It is
                      left out if none was read.
                    items:
                      description: What a host has read of one setting.
                      properties:
                        found:
                          description: The value that was found, or else the reason.
                          type: string
                        setting:
                          description: >-
                            The setting's name, as `nodesmith verify` shows it. `*` stands for all that are
                            not listed.
                          type: string
                        state:
                          description: >-
                            It was `Read` in effect, `Differs`, was `Skipped` on this host, or was
                            `NotRead`.
                          enum:
                          - Differs
                          - NotRead
                          - Skipped
                          - Read
                          type: string
                      required:
                      - setting
                      - state
                      type: object
                    type: array
                  revision:
                    description: The revision that this status is about.
                    type: string
                  state:
                    description: "`Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it."
                    enum:
                    - Pending
                    - Applying
                    - Applied
                    - Failed
                    - Unsupported
                    type: string
                  time:
                    description: When the host first found this.
                    format: date-time
                    type: string
                  timing:
                    description: "Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period."
                    properties:
                      currentSeconds:
                        description: What is in force.
                        format: int64
                        type: integer
                      wantedSeconds:
                        description: What the section comes to on this host.
                        format: int64
                        type: integer
                    required:
                    - currentSeconds
                    - wantedSeconds
                    type: object
                  trial:
                    description: >-
                      A trial is `Planned` for the next reboot, is `Running` unconfirmed, or
                      `FellBack`.
                    enum:
                    - Planned
                    - Running
                    - FellBack
                    type: string
                  trialID:
                    description: Names a trial that is `Running`, with all that it holds, in this boot.
                    type: string
                required:
                - revision
                - state
                type: object
                x-kubernetes-preserve-unknown-fields: true
              controlPlane:
                description: The status of `spec.controlPlane`.
                properties:
                  afterKubelet:
                    description: "Of `boot`: whether the kubelet's change must come before the reboot."
                    type: boolean
                  bootID:
                    description: The boot in which this was found.
                    type: string
                  cgroupMode:
                    description: "Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments."
                    enum:
                    - v1
                    - v2
                    - ""
                    type: string
                  hasSentinel:
                    description: "Of `reboot`: whether the host has the file `whenFileExists`."
                    type: boolean
                  impact:
                    description: "Of `boot`: what the change costs, if it is one of files that takes no reboot."
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                  message:
                    description: What went wrong, and how to fix it.
                    type: string
                  needsDrain:
                    description: Whether the node must be drained before this restart.
                    type: boolean
                  oneAtATime:
                    description: Whether the change is to be made on one node of the cluster at a time.
                    type: boolean
                  publicKey:
                    description: "Of `boot`: set while the applier lacks the files, and asks for their key."
                    type: string
                  readings:
                    description: >-
                      The settings that do not read exactly as they are wanted; the others do. It is
                      left out if none was read.
                    items:
                      description: What a host has read of one setting.
                      properties:
                        found:
                          description: The value that was found, or else the reason.
                          type: string
                        setting:
                          description: >-
                            The setting's name, as `nodesmith verify` shows it. `*` stands for all that are
                            not listed.
                          type: string
                        state:
                          description: >-
                            It was `Read` in effect, `Differs`, was `Skipped` on this host, or was
                            `NotRead`.
                          enum:
                          - Differs
                          - NotRead
                          - Skipped
                          - Read
                          type: string
                      required:
                      - setting
                      - state
                      type: object
                    type: array
                  revision:
                    description: The revision that this status is about.
                    type: string
                  state:
                    description: "`Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it."
                    enum:
                    - Pending
                    - Applying
                    - Applied
                    - Failed
                    - Unsupported
                    type: string
                  time:
                    description: When the host first found this.
                    format: date-time
                    type: string
                  timing:
                    description: "Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period."
                    properties:
                      currentSeconds:
                        description: What is in force.
                        format: int64
                        type: integer
                      wantedSeconds:
                        description: What the section comes to on this host.
                        format: int64
                        type: integer
                    required:
                    - currentSeconds
                    - wantedSeconds
                    type: object
                  trial:
                    description: >-
                      A trial is `Planned` for the next reboot, is `Running` unconfirmed, or
                      `FellBack`.
                    enum:
                    - Planned
                    - Running
                    - FellBack
                    type: string
                  trialID:
                    description: Names a trial that is `Running`, with all that it holds, in this boot.
                    type: string
                required:
                - revision
                - state
                type: object
                x-kubernetes-preserve-unknown-fields: true
              kubelet:
                description: The status of `spec.kubelet`.
                properties:
                  afterKubelet:
                    description: "Of `boot`: whether the kubelet's change must come before the reboot."
                    type: boolean
                  bootID:
                    description: The boot in which this was found.
                    type: string
                  cgroupMode:
                    description: "Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments."
                    enum:
                    - v1
                    - v2
                    - ""
                    type: string
                  hasSentinel:
                    description: "Of `reboot`: whether the host has the file `whenFileExists`."
                    type: boolean
                  impact:
                    description: "Of `boot`: what the change costs, if it is one of files that takes no reboot."
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                  message:
                    description: What went wrong, and how to fix it.
                    type: string
                  needsDrain:
                    description: Whether the node must be drained before this restart.
                    type: boolean
                  oneAtATime:
                    description: Whether the change is to be made on one node of the cluster at a time.
                    type: boolean
                  publicKey:
                    description: "Of `boot`: set while the applier lacks the files, and asks for their key."
                    type: string
                  readings:
                    description: >-
                      The settings that do not read exactly as they are wanted; the others do. It is
                      left out if none was read.
                    items:
                      description: What a host has read of one setting.
                      properties:
                        found:
                          description: The value that was found, or else the reason.
                          type: string
                        setting:
                          description: >-
                            The setting's name, as `nodesmith verify` shows it. `*` stands for all that are
                            not listed.
                          type: string
                        state:
                          description: >-
                            It was `Read` in effect, `Differs`, was `Skipped` on this host, or was
                            `NotRead`.
                          enum:
                          - Differs
                          - NotRead
                          - Skipped
                          - Read
                          type: string
                      required:
                      - setting
                      - state
                      type: object
                    type: array
                  revision:
                    description: The revision that this status is about.
                    type: string
                  state:
                    description: "`Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it."
                    enum:
                    - Pending
                    - Applying
                    - Applied
                    - Failed
                    - Unsupported
                    type: string
                  time:
                    description: When the host first found this.
                    format: date-time
                    type: string
                  timing:
                    description: "Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period."
                    properties:
                      currentSeconds:
                        description: What is in force.
                        format: int64
                        type: integer
                      wantedSeconds:
                        description: What the section comes to on this host.
                        format: int64
                        type: integer
                    required:
                    - currentSeconds
                    - wantedSeconds
                    type: object
                  trial:
                    description: >-
                      A trial is `Planned` for the next reboot, is `Running` unconfirmed, or
                      `FellBack`.
                    enum:
                    - Planned
                    - Running
                    - FellBack
                    type: string
                  trialID:
                    description: Names a trial that is `Running`, with all that it holds, in this boot.
                    type: string
                required:
                - revision
                - state
                type: object
                x-kubernetes-preserve-unknown-fields: true
              reboot:
                description: The status of `spec.reboot`.
                properties:
                  afterKubelet:
                    description: "Of `boot`: whether the kubelet's change must come before the reboot."
                    type: boolean
                  bootID:
                    description: The boot in which this was found.
                    type: string
                  cgroupMode:
                    description: "Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments."
                    enum:
                    - v1
                    - v2
                    - ""
                    type: string
                  hasSentinel:
                    description: "Of `reboot`: whether the host has the file `whenFileExists`."
                    type: boolean
                  impact:
                    description: "Of `boot`: what the change costs, if it is one of files that takes no reboot."
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                  message:
                    description: What went wrong, and how to fix it.
                    type: string
                  needsDrain:
                    description: Whether the node must be drained before this restart.
                    type: boolean
                  oneAtATime:
                    description: Whether the change is to be made on one node of the cluster at a time.
                    type: boolean
                  publicKey:
                    description: "Of `boot`: set while the applier lacks the files, and asks for their key."
                    type: string
                  readings:
                    description: >-
                      The settings that do not read exactly as they are wanted; the others do. It is
                      left out if none was read.
                    items:
                      description: What a host has read of one setting.
                      properties:
                        found:
                          description: The value that was found, or else the reason.
                          type: string
                        setting:
                          description: >-
                            The setting's name, as `nodesmith verify` shows it. `*` stands for all that are
                            not listed.
                          type: string
                        state:
                          description: >-
                            It was `Read` in effect, `Differs`, was `Skipped` on this host, or was
                            `NotRead`.
                          enum:
                          - Differs
                          - NotRead
                          - Skipped
                          - Read
                          type: string
                      required:
                      - setting
                      - state
                      type: object
                    type: array
                  revision:
                    description: The revision that this status is about.
                    type: string
                  state:
                    description: "`Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it."
                    enum:
                    - Pending
                    - Applying
                    - Applied
                    - Failed
                    - Unsupported
                    type: string
                  time:
                    description: When the host first found this.
                    format: date-time
                    type: string
                  timing:
                    description: "Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period."
                    properties:
                      currentSeconds:
                        description: What is in force.
                        format: int64
                        type: integer
                      wantedSeconds:
                        description: What the section comes to on this host.
                        format: int64
                        type: integer
                    required:
                    - currentSeconds
                    - wantedSeconds
                    type: object
                  trial:
                    description: >-
                      A trial is `Planned` for the next reboot, is `Running` unconfirmed, or
                      `FellBack`.
                    enum:
                    - Planned
                    - Running
                    - FellBack
                    type: string
                  trialID:
                    description: Names a trial that is `Running`, with all that it holds, in this boot.
                    type: string
                required:
                - revision
                - state
                type: object
                x-kubernetes-preserve-unknown-fields: true
              runtime:
                description: The status of `spec.runtime`.
                properties:
                  afterKubelet:
                    description: "Of `boot`: whether the kubelet's change must come before the reboot."
                    type: boolean
                  bootID:
                    description: The boot in which this was found.
                    type: string
                  cgroupMode:
                    description: "Of `boot`: the cgroup version that the host runs only because of nodesmith's arguments."
                    enum:
                    - v1
                    - v2
                    - ""
                    type: string
                  hasSentinel:
                    description: "Of `reboot`: whether the host has the file `whenFileExists`."
                    type: boolean
                  impact:
                    description: "Of `boot`: what the change costs, if it is one of files that takes no reboot."
                    enum:
                    - None
                    - Restart
                    - DrainAndRestart
                    - DrainAndReboot
                    type: string
                  message:
                    description: What went wrong, and how to fix it.
                    type: string
                  needsDrain:
                    description: Whether the node must be drained before this restart.
                    type: boolean
                  oneAtATime:
                    description: Whether the change is to be made on one node of the cluster at a time.
                    type: boolean
                  publicKey:
                    description: "Of `boot`: set while the applier lacks the files, and asks for their key."
                    type: string
                  readings:
                    description: >-
                      The settings that do not read exactly as they are wanted; the others do. It is
                      left out if none was read.
                    items:
                      description: What a host has read of one setting.
                      properties:
                        found:
                          description: The value that was found, or else the reason.
                          type: string
                        setting:
                          description: >-
                            The setting's name, as `nodesmith verify` shows it. `*` stands for all that are
                            not listed.
                          type: string
                        state:
                          description: >-
                            It was `Read` in effect, `Differs`, was `Skipped` on this host, or was
                            `NotRead`.
                          enum:
                          - Differs
                          - NotRead
                          - Skipped
                          - Read
                          type: string
                      required:
                      - setting
                      - state
                      type: object
                    type: array
                  revision:
                    description: The revision that this status is about.
                    type: string
                  state:
                    description: "`Pending` waits for a permit. `Applied` means observed in effect. `Unsupported` means that this host cannot do it."
                    enum:
                    - Pending
                    - Applying
                    - Applied
                    - Failed
                    - Unsupported
                    type: string
                  time:
                    description: When the host first found this.
                    format: date-time
                    type: string
                  timing:
                    description: "Of `kubelet`: the Lease's duration. Of `controlPlane`: the grace period."
                    properties:
                      currentSeconds:
                        description: What is in force.
                        format: int64
                        type: integer
                      wantedSeconds:
                        description: What the section comes to on this host.
                        format: int64
                        type: integer
                    required:
                    - currentSeconds
                    - wantedSeconds
                    type: object
                  trial:
                    description: >-
                      A trial is `Planned` for the next reboot, is `Running` unconfirmed, or
                      `FellBack`.
                    enum:
                    - Planned
                    - Running
                    - FellBack
                    type: string
                  trialID:
                    description: Names a trial that is `Running`, with all that it holds, in this boot.
                    type: string
                required:
                - revision
                - state
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
        required:
        - spec
        title: NodeState
        type: object
    served: true
    storage: true
    subresources:
      status: {}
{{- end }}
