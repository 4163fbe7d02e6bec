# The huge pages example as a profile of TuneD. Applying this reboots the workers, one at a time.
apiVersion: nodesmith.io/v1alpha1
kind: NodeTuning
metadata:
  name: huge-pages
spec:
  profile:
    - name: huge-pages
      data: |
        [variables]
        pages=512

        [bootloader]
        cmdline_pages=hugepagesz=2M hugepages=${pages}
        cmdline_iommu=intel_iommu=on iommu=pt
  recommend:
    - profile: huge-pages
      priority: 20
      machineConfigLabels:
        machineconfiguration.openshift.io/role: worker
