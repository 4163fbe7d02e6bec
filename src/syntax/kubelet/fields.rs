//! The fields of a KubeletConfiguration, and the type of each.

use serde_json::Value;

use crate::syntax::duration;

/// A mistake in one of these would cut the node off, and with it the applier that could undo it.
pub const VITAL: &str = "address authentication authorization cgroupDriver cgroupRoot cgroupsPerQOS clusterDNS clusterDomain \
    containerRuntimeEndpoint contentType enableServer featureGates healthzBindAddress healthzPort imageServiceEndpoint podCIDR port providerID \
    registerNode rotateCertificates runOnce serverTLSBootstrap staticPodPath staticPodURL staticPodURLHeader tlsCertFile tlsPrivateKeyFile";

type Test = fn(&Value) -> bool;

/// What each type is called, its test, and its fields.
pub const TYPES: [(&str, Test, &str); 8] = [
    (
        "true or false",
        Value::is_boolean,
        "cpuCFSQuota enableContentionProfiling enableControllerAttachDetach enableDebugFlagsHandler enableDebuggingHandlers \
      enableProfilingHandler enableSystemLogHandler enableSystemLogQuery failCgroupV1 failSwapOn kernelMemcgNotification \
      localStorageCapacityIsolation makeIPTablesUtilChains mergeDefaultEvictionSettings protectKernelDefaults seccompDefault \
      serializeImagePulls singleProcessOOMKill",
    ),
    (
        "a whole number from 0 up",
        |value| value.as_u64().is_some_and(|number| number <= i32::MAX as u64),
        "containerLogMaxFiles containerLogMaxWorkers eventBurst eventRecordQPS imageGCHighThresholdPercent imageGCLowThresholdPercent \
      iptablesDropBit iptablesMasqueradeBit kubeAPIBurst kubeAPIQPS maxOpenFiles maxParallelImagePulls maxPods nodeLeaseDurationSeconds \
      podsPerCore readOnlyPort registryBurst registryPullQPS",
    ),
    (
        "a whole number",
        Value::is_i64,
        "evictionMaxPodGracePeriod nodeStatusMaxImages oomScoreAdj podPidsLimit",
    ),
    (
        "a number above 0 and at most 1",
        |value| value.as_f64().is_some_and(|number| number > 0.0 && number <= 1.0),
        "memoryThrottlingFactor",
    ),
    (
        "a duration such as 90s",
        |value| {
            value.as_str().is_some_and(|text| {
                !text.is_empty() && !text.starts_with('-') && duration::parse(text).is_ok()
            })
        },
        "containerLogMonitorInterval cpuCFSQuotaPeriod cpuManagerReconcilePeriod evictionPressureTransitionPeriod fileCheckFrequency \
      httpCheckFrequency imageMaximumGCAge imageMinimumGCAge nodeStatusReportFrequency nodeStatusUpdateFrequency runtimeRequestTimeout \
      shutdownGracePeriod shutdownGracePeriodCriticalPods streamingConnectionIdleTimeout syncFrequency volumeStatsAggPeriod",
    ),
    (
        "text, in quotes if it looks like a number",
        Value::is_string,
        "configMapAndSecretChangeDetectionStrategy containerLogMaxSize cpuManagerPolicy hairpinMode imagePullCredentialsVerificationPolicy \
      kubeReservedCgroup kubeletCgroups memoryManagerPolicy memoryReservationPolicy podLogsDir reservedSystemCPUs resolvConf showHiddenMetricsForVersion \
      systemCgroups systemReservedCgroup tlsMinVersion topologyManagerPolicy topologyManagerScope volumePluginDir",
    ),
    (
        "a map of texts, in quotes if they look like numbers or true",
        |value| value.as_object().is_some_and(|map| map.values().all(Value::is_string)),
        "cpuManagerPolicyOptions evictionHard evictionMinimumReclaim evictionSoft evictionSoftGracePeriod kubeReserved qosReserved \
      systemReserved topologyManagerPolicyOptions",
    ),
    (
        "a list",
        Value::is_array,
        "allowedUnsafeSysctls enforceNodeAllocatable preloadedImagesVerificationAllowlist registerWithTaints reservedMemory \
      shutdownGracePeriodByPodPriority tlsCipherSuites tlsCurvePreferences",
    ),
];

/// Their insides are left to the kubelet.
pub const OBJECTS: &str = "crashLoopBackOff logging memorySwap tracing userNamespaces";

const SIGNALS: &str = "memory.available allocatableMemory.available nodefs.available nodefs.inodesFree imagefs.available \
    imagefs.inodesFree containerfs.available containerfs.inodesFree pid.available";
const RESOURCES: &str = "cpu memory ephemeral-storage pid";

/// The values that a field can have, or the items of a list, or the keys of a map.
pub const CHOICES: [(&str, &str); 18] = [
    ("memoryReservationPolicy", "None TieredReservation"),
    ("cpuManagerPolicy", "none static"),
    ("memoryManagerPolicy", "None Static"),
    ("topologyManagerPolicy", "none best-effort restricted single-numa-node"),
    ("topologyManagerScope", "container pod"),
    ("hairpinMode", "promiscuous-bridge hairpin-veth none"),
    ("configMapAndSecretChangeDetectionStrategy", "Get Cache Watch"),
    ("tlsMinVersion", "VersionTLS10 VersionTLS11 VersionTLS12 VersionTLS13"),
    (
        "enforceNodeAllocatable",
        "none pods system-reserved kube-reserved system-reserved-compressible kube-reserved-compressible",
    ),
    (
        "cpuManagerPolicyOptions",
        "full-pcpus-only distribute-cpus-across-numa align-by-socket distribute-cpus-across-cores \
      strict-cpu-reservation prefer-align-cpus-by-uncorecache",
    ),
    ("topologyManagerPolicyOptions", "prefer-closest-numa-nodes max-allowable-numa-nodes"),
    ("kubeReserved", RESOURCES),
    ("systemReserved", RESOURCES),
    ("qosReserved", "memory"),
    ("evictionHard", SIGNALS),
    ("evictionSoft", SIGNALS),
    ("evictionSoftGracePeriod", SIGNALS),
    ("evictionMinimumReclaim", SIGNALS),
];
