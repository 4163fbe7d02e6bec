NODES ?= 1000
PROFILE ?= release
export KUBERNETES_VERSION BASELINE PEER PEER_FILES MONITORING_TOOLS CLIENT_TOOLS SYSTEMD_ANALYZE PROFILE KEEP ONLY

# Packed relocations save every process half a MiB. glibc reads them from 2.36 on.
PACKED = $(shell getconf GNU_LIBC_VERSION | awk '$$2 >= 2.36 { print "-C link-arg=-Wl,-z,pack-relative-relocs" }')

# A debug build takes the tests' features, so that it need not compile every crate above tokio again.
AS_TESTS = $(if $(filter dev,$(PROFILE)),--features tokio/test-util)

.PHONY: build demo demo-stop test simulate fuzz e2e-node e2e-reboot e2e-hosts e2e-openshift test-install bench dist crds lint

# The static binary that the image holds and the benchmark measures.
build:
	cargo rustc --locked --profile $(PROFILE) -p nodesmith --bin nodesmith $(AS_TESTS) -- \
	  -C target-feature=+crt-static $(PACKED)

demo:
	@e2e/tool etcd kube-apiserver kubectl helm >/dev/null
	cargo build --locked
	@cargo run --locked --quiet --bin demo -- $(if $(filter-out 0,$(KEEP)),--keep)

demo-stop:
	@cargo run --locked --quiet --bin demo -- --stop

# The simulation saves more time by a little optimisation than that takes to compile.
UNIT_TESTS = cargo test --locked -p nodesmith --lib --config profile.test.package.nodesmith.opt-level=1

# Each test of the suite starts an API server, which does so sooner if it collects less garbage.
test:
	@e2e/tool etcd kube-apiserver kube-controller-manager kubectl helm >/dev/null
	$(UNIT_TESTS) -- $(ONLY)
	GOGC=400 cargo test --locked --test suite -- $(ONLY)

# Random seeds for ten minutes. SEED=N starts from that seed instead.
simulate:
	SEED=$(or $(SEED),random) $(UNIT_TESTS) -- --ignored --nocapture simulation::

# Each of our parsers for ten minutes.
fuzz:
	SEED=$(or $(SEED),random) FUZZ_SECONDS=600 $(UNIT_TESTS) -- --nocapture fuzzed_

# These three need root and Debian 12.
e2e-node:
	e2e/lab/install-packages
	cargo fetch --locked
	e2e/lab/test-node

e2e-reboot:
	e2e/lab/install-packages guest
	cargo fetch --locked
	e2e/lab/test-reboot

e2e-hosts: build
	e2e/lab/install-packages guest
	NODESMITH=$(CURDIR)/target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/nodesmith e2e/hosts/test

e2e-openshift: build
	NODESMITH=$(CURDIR)/target/$(if $(filter dev,$(PROFILE)),debug,$(PROFILE))/nodesmith e2e/openshift/test

bench: build
	@e2e/tool etcd kube-apiserver kubectl helm >/dev/null
	cargo run --locked --release --bin bench -- $(NODES) $(ONLY)

dist: build
	rm -rf dist
	packaging/dist dist target/release/nodesmith

test-install:
	packaging/test-install

crds:
	cargo run --locked --quiet --bin crd-gen

lint:
	cargo fmt --all --check
	cargo clippy --locked --all-targets -- --deny warnings
	cargo run --locked --quiet --bin crd-gen -- --check
	"$$(e2e/tool actionlint)"
	"$$(e2e/tool cargo-deny)" --locked check licenses bans sources
	"$$(e2e/tool helm)" lint --strict charts/nodesmith --kube-version 1.31.0 --set postDeleteCleanup=true,applier.enabled=true \
	  --set monitoring.podMonitor.enabled=true,monitoring.alerts.enabled=true,monitoring.dashboard.enabled=true
