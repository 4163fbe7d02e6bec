# An API server, the operator and one guest, on the loopback of this script's own network.

# QEMU passes this address's port on to the guest.
GUEST_IP=127.0.0.2
in_network() { "$@"; }

# kubeconfig SERVER TOKEN
kubeconfig() {
  cat <<EOT
{apiVersion: v1, kind: Config, current-context: lab, contexts: [{name: lab, context: {cluster: lab, user: lab, namespace: default}}],
 clusters: [{name: lab, cluster: {server: "https://$1:6443", tls-server-name: kubernetes.default.svc,
   certificate-authority-data: $(base64 -w0 "$LAB/guest/certs/apiserver.crt")}}], users: [{name: lab, user: {token: $2}}]}
EOT
}

start_api_server() {
  local token
  token=$(openssl rand -hex 16)
  cd "$LAB/guest"
  echo "$token,admin,admin,system:masters" >tokens
  openssl genrsa -out signing.key 2048 2>/dev/null
  "$("$REPOSITORY/e2e/tool" etcd)" --data-dir=etcd >"$LAB/log/etcd.log" 2>&1 &
  "$K8S_BIN/kube-apiserver" --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --bind-address=127.0.0.1 --advertise-address=127.0.0.1 \
    --endpoint-reconciler-type=none --service-cluster-ip-range=10.0.0.0/24 --token-auth-file=tokens --authorization-mode=RBAC \
    --allow-privileged=true --service-account-key-file=signing.key --service-account-signing-key-file=signing.key \
    --service-account-issuer=https://kubernetes.default.svc --feature-gates=WatchList=false \
    --disable-admission-plugins=TaintNodesByCondition,ServiceAccount >"$LAB/log/kube-apiserver.log" 2>&1 &
  retry 120 test -f certs/apiserver.key
  (umask 077; kubeconfig 127.0.0.1 "$token" >"$LAB/kubeconfig")
  retry 120 kubectl get namespace default
  }

start_cluster() {
  start_api_server
helm install nodesmith "$REPOSITORY/charts/nodesmith" --set applier.enabled=true >/dev/null
  # The applier's token must be that of a pod on its node.
  kubectl create -f - >/dev/null <<EOT
{apiVersion: v1, kind: Node, metadata: {name: vm, labels: {kubernetes.io/os: linux}}, status: {conditions: [{type: Ready, status: "True"}]}}
---
{apiVersion: v1, kind: Pod, spec: {nodeName: vm, serviceAccountName: nodesmith-applier, containers: [{name: main, image: none}]},
 metadata: {name: applier, ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: nodesmith-applier, controller: true,
   uid: $(field daemonset/nodesmith-applier '{.metadata.uid}')}]}}
EOT
  kubeconfig 127.0.0.1 "$(kubectl create token nodesmith-operator --duration=8h)" >operator.conf
  kubeconfig 10.0.2.2 "$(kubectl create token nodesmith-applier --duration=8h --bound-object-kind=Pod --bound-object-name=applier)" >applier.conf
  KUBERNETES_NAMESPACE=default "$NODESMITH" operator --kubeconfig=operator.conf --settle-time=1s >"$LAB/log/operator.log" 2>&1 &
}

# start_guest [NAME]: each gets a copy of the disk. One with a name reaches nothing.
start_guest() {
  qemu-system-x86_64 -accel tcg -cpu qemu64 -smp "${CPUS:-1}" -m 1536 "${FIRMWARE[@]}" -nodefaults -display none -serial "file:$LAB/log/${1:-guest}-console.log" \
    -drive "file=$LAB/guest/disk.raw,snapshot=on,if=virtio,format=raw,cache=unsafe" -device virtio-rng-pci \
    -netdev "user,id=net,${1:+restrict=on,}hostfwd=tcp:$GUEST_IP:22-:22" -device virtio-net-pci,netdev=net,romfile= &
  retry 600 on_guest true
}

# The agent's report, from which profiles take the guest's CPUs.
publish_features() {
  on_guest NODE_NAME=vm applier features -o yaml 2>/dev/null | kubectl apply -f - >/dev/null
}

# With KEEP=1 everything stays up until the script is stopped.
describe_failure() {
  tail -n 30 "$LAB/log/guest-console.log" "$LAB/log/operator.log" || :
  kubectl get nodestates -o 'jsonpath={.items[*].status}' --request-timeout=10s || :
  on_guest journalctl --no-pager -n 30 -u applier -u 'nodesmith-*' || :
  [[ ${KEEP:-0} != 1 ]] || wait
}
