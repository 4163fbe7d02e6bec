# Sourced by the other scripts. The lab is a kubeadm node in namespaces of its own, and a QEMU guest
# that can join it. Its addresses exist only inside the lab's network namespace.
set -euo pipefail
shopt -s extglob

LAB_SCRIPTS=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
REPOSITORY=$(realpath "$LAB_SCRIPTS/../..")
# It must not be on an overlay file system, and its path must be short enough for sockets.
export LAB=${LAB:-${XDG_CACHE_HOME:-$HOME/.cache}/nodesmith/lab}
K8S_BIN=$(dirname "$("$REPOSITORY/e2e/tool" kubeadm)")
NODE_IP=10.77.0.1
GUEST_IP=10.77.0.2
mkdir -p "$LAB"/{log,tmp}
export TMPDIR=$LAB/tmp

say() { printf '[%4ss] %s\n' "$SECONDS" "$*"; }
die() { echo "error: $*" >&2; exit 1; }

# retry SECONDS COMMAND...
retry() {
  local end=$((SECONDS + $1)) output
  shift
  until output=$("$@" 2>&1); do
    ((SECONDS < end)) || die "timed out: $*: $output"
    sleep 1
  done
}

# expect SECONDS TITLE PATTERN COMMAND...: waits until the output fits the glob, and prints it.
expect() {
  local seconds=$1 end=$((SECONDS + $1)) title=$2 pattern=$3 output
  shift 3
  # shellcheck disable=SC2053
  until output=$("$@" 2>"$LAB/log/last-error") && [[ $output == $pattern ]]; do
    ((SECONDS < end)) || die "$title: expected '$pattern', found '$output' $(cat "$LAB/log/last-error")"
    # Each look costs an emulated guest much of its processor.
    sleep $((seconds > 300 ? 5 : 1))
  done
  say "$title: ${output:-(none)}"
}

# The start time guards against a process id that has been used again.
init_pid() {
  local pid start
  [[ -f $LAB/init.pid ]] && read -r pid start <"$LAB/init.pid" &&
    [[ $(cut -d' ' -f22 "/proc/$pid/stat" 2>/dev/null) == "$start" ]] && echo "$pid"
}

in_network() {
  local pid
  pid=$(init_pid) || die "the lab is not up"
  nsenter -t "$pid" -n "$@"
}

on_node() {
  local pid
  pid=$(init_pid) || die "the lab is not up"
  nsenter -t "$pid" -m -n -p -u -i env -i HOME=/root PATH=/opt/k8s:/usr/sbin:/usr/bin "$@"
}

on_guest() {
  in_network ssh -F none -i "$LAB/guest/key" -o IdentitiesOnly=yes -o IdentityAgent=none -o BatchMode=yes \
    -o ConnectTimeout=10 -o ServerAliveInterval=15 -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null \
    -o LogLevel=ERROR "root@$GUEST_IP" "$@"
}

kubectl() { in_network "$K8S_BIN/kubectl" --kubeconfig "$LAB/kubeconfig" --cache-dir "$LAB/tmp/kube" "$@"; }
helm() { HOME=$LAB/tmp in_network "$K8S_BIN/helm" --kubeconfig "$LAB/kubeconfig" "$@"; }

# field OBJECT JSONPATH [FLAG...]
field() { kubectl get "$1" --request-timeout=10s -o "jsonpath=$2" "${@:3}"; }

cni_config() {
  cat <<EOT
{"cniVersion": "1.0.0", "name": "lab", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true, "hairpinMode": true,
 "ipam": {"type": "host-local", "dataDir": "/run/cni", "ranges": [[{"subnet": "$1"}]], "routes": [{"dst": "0.0.0.0/0"}]}}]}
EOT
}

install_chart() {
  helm upgrade --install nodesmith "$REPOSITORY/charts/nodesmith" --namespace nodesmith --create-namespace \
    --wait --timeout 10m --set image.repository=lab.invalid/nodesmith,image.tag=lab,image.pullPolicy=Never \
    --set applier.enabled=true "$@" >/dev/null
}

node_config() {
  kubectl apply -f - >/dev/null <<<"{apiVersion: nodesmith.io/v1alpha1, kind: NodeConfig, metadata: {name: cluster}, spec: $1}"
}

new_pod_tolerations() {
  kubectl run probe --image=lab.invalid/pause:lab --dry-run=server -o 'jsonpath={.spec.tolerations[*].tolerationSeconds}'
}

# The API server restarts meanwhile, which ends a single wait.
until_applied() { retry "$1" kubectl wait --for=condition=Applied nodeconfig/cluster --timeout=20s; }

# Takes the lab down at exit, unless KEEP=1.
own_the_lab() {
  ((EUID == 0)) || die "this needs root, for namespaces and cgroups"
  finish() {
    local status=$?
    if ((status != 0)) && init_pid >/dev/null; then
      kubectl get nodes,pods,mcp,nodestates -A -o wide --request-timeout=10s || true
      kubectl get nodeconfigs,nodestates,mcp -o 'jsonpath={range .items[*]}{.metadata.name}: {.status}{"\n"}{end}' --request-timeout=10s || true
      kubectl logs -n nodesmith -l app.kubernetes.io/name=nodesmith --prefix --tail=20 --request-timeout=10s || true
    fi
    [[ ${KEEP:-0} == 1 ]] || "$LAB_SCRIPTS/down"
    exit $status
  }
  trap finish EXIT
}
