# Starts OpenShift's controllers on a bare API server, and plays their daemons, which need CoreOS.

VERSION=4.22.0
MARK=machineconfiguration.openshift.io
NTO_NAMESPACE=openshift-cluster-node-tuning-operator

# create API_VERSION KIND NAME SPEC [STATUS]
create() {
  kubectl create -f - >/dev/null <<<"{apiVersion: $1, kind: $2, metadata: {name: $3}, spec: $4}"
  (($# == 4)) || kubectl patch "$2.${1%/*}" "$3" --subresource=status --type=merge -p "status: $5" >/dev/null
}

add_crds() {
  local kind folder=$MCO_DIR/vendor/github.com/openshift/api/$1/zz_generated.crd-manifests
  for kind in "${@:2}"; do kubectl create -f "$(ls "$folder"/*_"$kind"?(-Default).crd.yaml | head -n 1)" >/dev/null; done
}

start_mco() {
  local samples=$MCO_DIR/pkg/controller/bootstrap/testdata/bootstrap config=config.openshift.io/v1 name patch
  add_crds config/v1 clusteroperators clusterversions apiservers clusterimagepolicies featuregates imagedigestmirrorsets imagepolicies \
    images imagetagmirrorsets infrastructures nodes schedulers-SelfManagedHA
  add_crds operator/v1 machineconfigurations kubeapiservers kubecontrollermanagers
  add_crds operator/v1alpha1 imagecontentsourcepolicies
  add_crds machineconfiguration/v1 containerruntimeconfigs controllerconfigs kubeletconfigs machineconfignodes machineconfigpools \
    machineconfigs machineosbuilds machineosconfigs pinnedimagesets
  kubectl wait --for=condition=Established crd --all >/dev/null
  for name in openshift-config openshift-machine-config-operator; do kubectl create namespace $name >/dev/null; done
  for name in apiserver.yaml machineconfigcontroller-pull-secret {master,worker}.machineconfigpool.yaml; do kubectl create -f "$samples/$name" >/dev/null; done
  sample() { kubectl create --dry-run=client --validate=false -f "$samples/machineconfigcontroller-controllerconfig.yaml" -o "jsonpath={$1}"; }
  patch="spec: {baseOSContainerImage: '$(sample .spec.osImageURL)', ipFamilies: IPv4, pullSecret: {name: pull-secret, namespace: openshift-config}}"
  kubectl patch --local -f "$samples/machineconfigcontroller-controllerconfig.yaml" --type=merge -p "$patch" -o json |
    sed '0,/"spec": {/s//&"cloudProviderCAData": null, "dns": null, "network": null,/' | kubectl create --validate=false -f - >/dev/null
  create $config FeatureGate cluster {} "{featureGates: [{version: $VERSION, enabled: [{name: OpenShiftPodSecurityAdmission}], disabled: [{name: OSStreams}, {name: MixedCPUsAllocation}]}]}"
  create $config ClusterVersion version '{clusterID: 00000000-0000-4000-8000-000000000000}' \
    "{desired: {version: $VERSION, image: '$(sample .spec.releaseImage)'}, observedGeneration: 1, versionHash: '', availableUpdates: []}"
  create $config Infrastructure cluster {} "$(sample .spec.infra.status)"
  create $config ClusterOperator machine-config {}
  create $config Node cluster {}
  create operator.openshift.io/v1 MachineConfiguration cluster '{managementState: Managed}'
  RELEASE_VERSION=$VERSION "$PEER_DIR/machine-config-controller" start "--kubeconfig=$LAB/kubeconfig" "--templates=$MCO_DIR/templates" &>"$LAB/log/mco.log" &
}

# Each update that the controller asks for is a line in `updates`.
play_machine_config_daemon() {
  local node current desired key=${MARK//./\\.}
  while sleep 1; do
    field nodes "{range .items[*]}{.metadata.name} {.metadata.annotations.$key/currentConfig} {.metadata.annotations.$key/desiredConfig}{'\n'}{end}" |
      while read -r node current desired; do
        [[ $current != "$desired" ]] || continue
        echo "$node" >>updates
        kubectl annotate --overwrite node "$node" "$MARK/currentConfig=$desired" >/dev/null
      done
  done
}

# add_node NAME POOL
add_node() {
  local config
  expect 180 "the configuration of pool $2" "rendered-*" field "mcp/$2" '{.spec.configuration.name}' >/dev/null
  config=$(field "mcp/$2" '{.spec.configuration.name}')
  kubectl create -f - >/dev/null <<<"{apiVersion: v1, kind: Node, status: {conditions: [{type: Ready, status: 'True'}], capacity: {cpu: 2, memory: 8Gi}},
    metadata: {name: $1, labels: {kubernetes.io/os: linux, kubernetes.io/arch: amd64, node-role.kubernetes.io/$2: ''},
    annotations: {$MARK/currentConfig: $config, $MARK/desiredConfig: $config, $MARK/state: Done}}}"
  [[ $2 == master ]] || kubectl label --overwrite node "$1" node-role.kubernetes.io/worker= >/dev/null
}

start_nto() {
  local certificates=/apiserver.local.config/certificates root=$LAB/guest/nto-root
  for name in 10-namespace.yaml 20-profile.crd.yaml 20-tuned.crd.yaml; do kubectl create -f "$NTO_DIR/manifests/$name" >/dev/null; done
  # Its webhook would convert between versions, and only one is used here.
  kubectl patch --local -f "$NTO_DIR/manifests/20-performance-profile.crd.yaml" --type=merge -p 'spec: {conversion: null}' -o json | kubectl create -f - >/dev/null
  kubectl wait --for=condition=Established crd --all >/dev/null
  # It reads its certificate from a fixed path, so it gets a root of its own.
  mkdir -p "$root$certificates"
  cp certs/apiserver.{crt,key} "$root$certificates"
  cp "$PEER_DIR/cluster-node-tuning-operator" "$LAB/kubeconfig" "$root"
  KUBECONFIG=/kubeconfig RELEASE_VERSION=$VERSION CLUSTER_NODE_TUNED_IMAGE=none chroot "$root" /cluster-node-tuning-operator --enable-leader-election=false &>"$LAB/log/nto.log" &
}

# Gives each node of a pool the arguments in the file `arguments-POOL`, as TuneD would work them out.
play_tuned_daemon() {
  local node profile inputs line
  while sleep 2; do
    field profiles.tuned.openshift.io "{range .items[*]}{.metadata.name} {.spec.config.tunedProfile} {.metadata.annotations.tuned\.openshift\.io/bootcmdline-deps}{'\n'}{end}" -n $NTO_NAMESPACE |
      while read -r node profile inputs; do
        line=$(cat "arguments-${node%-*}" 2>/dev/null || :)
        [[ $(cat "told-$node" 2>/dev/null) != "$profile$line$inputs" ]] || continue
        kubectl annotate --overwrite node "$node" "tuned.openshift.io/bootcmdline=$line" "tuned.openshift.io/bootcmdline-deps=$inputs" >/dev/null
        kubectl patch profiles.tuned.openshift.io "$node" -n $NTO_NAMESPACE --subresource=status --type=merge -p "status: {tunedProfile: $profile,
          conditions: [{type: Applied, status: 'True', lastTransitionTime: '$(date -u +%FT%TZ)'}]}" >/dev/null
        echo "$profile$line$inputs" >"told-$node"
      done
  done
}
