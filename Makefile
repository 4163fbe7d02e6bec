NODES ?= 1000
export KUBERNETES_VERSION PEER PEER_FILES

.PHONY: build demo demo-stop test bench crds lint

build:
	cargo build --locked --release -p nodesmith

demo:
	@e2e/tool etcd kube-apiserver kubectl helm >/dev/null
	cargo build --locked
	@cargo run --locked --quiet --bin demo -- $(if $(filter-out 0,$(KEEP)),--keep)

demo-stop:
	@cargo run --locked --quiet --bin demo -- --stop

test:
	@e2e/tool etcd kube-apiserver kube-controller-manager kubectl helm >/dev/null
	cargo test --locked -- $(ONLY)

bench:
	@e2e/tool etcd kube-apiserver kubectl helm >/dev/null
	cargo build --locked --release --bin nodesmith --bin bench
	@cargo run --locked --release --quiet --bin bench -- $(NODES) $(ONLY)

crds:
	cargo run --locked --quiet --bin crd-gen

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo run --locked --quiet --bin crd-gen -- --check
	"$$(e2e/tool helm)" lint --strict charts/nodesmith --kube-version 1.31.0 --set postDeleteCleanup=true,applier.enabled=true
