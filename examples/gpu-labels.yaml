# Labels from discovered hardware. `kubectl get nfr hardware -o yaml` shows what each rule did.
apiVersion: nfd.k8s-sigs.io/v1alpha1
kind: NodeFeatureRule
metadata:
  name: hardware
spec:
  rules:
    - name: nvidia-gpus
      labelsTemplate: example.com/gpus={{ len .pci.device }}
      matchFeatures:
        - feature: pci.device
          matchExpressions:
            vendor: {op: In, value: ["10de"]}
            class: {op: In, value: ["0300", "0302"]}
    - name: recent-kernel
      labels:
        example.com/recent-kernel: "true"
      matchFeatures:
        - feature: kernel.version
          matchExpressions:
            full: {op: Ge, type: version, value: ["4.18"]}
    - name: operating-system
      labelsTemplate: example.com/os={{ (first .system.osrelease).Value | asLabelValue }}
      matchFeatures:
        - feature: system.osrelease
          matchExpressions:
            PRETTY_NAME: {op: Exists}
