{{- range $kind, $role := dict "Deployment" "master" "DaemonSet" "worker" }}
---
apiVersion: apps/v1
kind: {{ $kind }}
metadata:
  name: nfd-{{ $role }}
  labels: {app.kubernetes.io/instance: nfd, role: {{ $role }}}
spec:
  selector:
    matchLabels: {role: {{ $role }}}
  template:
    metadata:
      labels: {role: {{ $role }}}
    spec:
      containers: [{name: main, image: none}]
{{- end }}
---
# An uninstall that runs hooks waits for this job in vain, and fails.
apiVersion: batch/v1
kind: Job
metadata:
  name: nfd-prune
  annotations: {helm.sh/hook: post-delete}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: main, image: none}]
