# Values for nodesmith's chart that stand in for the NFD inside NVIDIA's GPU operator.
# Give the GPU operator's chart nfd.enabled=false. docs/guides/gpu-operator.md has the steps.
operator:
  priorityClassName: system-node-critical
  config:
    # GPU Feature Discovery names its labels nvidia.com/...
    extraLabelNs: [nvidia.com]

agent:
  priorityClassName: system-node-critical
  config:
    sources:
      pci:
        # A class is a prefix: 02 is every network card, 0300 is VGA, and 0302 is a GPU without a display.
        deviceClassWhitelist: ["02", "0300", "0302"]
        # Labels such as pci-10de.present for NVIDIA's GPUs, and pci-15b3.present for its network cards.
        deviceLabelFields: [vendor]
