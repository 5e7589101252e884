GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

LDFLAGS := -s -w -X github.com/corral-nri/corral/internal/base/version.version=$(VERSION)

# Extra `go test` flags for the crictl suite, such as -run or -v.
E2EFLAGS ?=
# Those of the long chaos run. Add -seed N to repeat one.
CHAOSFLAGS ?= -ops 5000
# Those of the run under the race detector, and its packages.
RACEFLAGS ?=
RACE_PACKAGES ?= ./...
CRUN ?= $(shell command -v crun)

LAB_BIN    := test/bin
CONTAINERD := $(addprefix $(LAB_BIN)/,containerd containerd-shim-runc-v2 ctr)
RUNTIME    := $(CONTAINERD) $(LAB_BIN)/crictl $(LAB_BIN)/runc
OLD_DIR    := $(LAB_BIN)/containerd-1.7
OLD        := $(addprefix $(OLD_DIR)/,$(notdir $(CONTAINERD)))

LAB_TEST := CGO_ENABLED=0 $(GO) -C test test -count=1

# Only root can start the lab, so nobody else waits for its runtime to build.
LAB := $(if $(filter 0,$(shell id -u)),lab)

.PHONY: build install lint vet bench demo lab lab-1.7 manifest clean
.PHONY: test test-unit test-race test-race-short test-e2e test-runtimes test-runtimes-short test-chaos

build:
	@CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

install: build
	install -D -m 0755 -t $(DESTDIR)$(PREFIX)/bin bin/corral bin/corral-start bin/corral-kube bin/kubectl-corral

DIST_ARCHS ?= amd64 arm64
DIST_DIR   ?= dist
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || echo 0)

# The same sources and Go give the same bytes, whoever builds them and when. Needs GNU tar.
.PHONY: dist
dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; mkdir -p "$(DIST_DIR)"; \
	for arch in $(DIST_ARCHS); do \
		name=corral-$(VERSION)-linux-$$arch; \
		CGO_ENABLED=0 GOOS=linux GOARCH=$$arch $(GO) build -trimpath -buildvcs=false -ldflags '$(LDFLAGS)' -o "$$stage/$$name/bin/" ./cmd/...; \
		cp -R LICENSE README.md CHANGELOG.md docs contrib "$$stage/$$name"; \
		tar -C "$$stage" --format=gnu --sort=name --mtime=@$(SOURCE_DATE_EPOCH) --owner=0 --group=0 --numeric-owner \
			--mode=u+w,go-w,a+rX,a-s -I 'gzip -n' -cf "$$stage/$$name.tar.gz" $$name; \
	done; \
	(cd "$$stage" && sha256sum *.tar.gz > SHA256SUMS); \
	mv "$$stage"/*.tar.gz "$$stage/SHA256SUMS" "$(DIST_DIR)"; cat "$(DIST_DIR)/SHA256SUMS"

test: test-unit test-e2e

test-unit:
	$(GO) test ./...

test-race:
	CGO_ENABLED=1 $(GO) test -race -timeout 20m $(RACEFLAGS) $(RACE_PACKAGES)

# Only the daemon's packages, which spares a second build of Kubernetes' client.
test-race-short: RACE_PACKAGES := ./plugin $(addprefix ./internal/,testkit/scenarios daemon control host/...)
test-race-short: test-race

# Verbose without root, or `go test` would hide why every test was skipped.
test-e2e: build $(LAB)
	$(LAB_TEST) -timeout 30m $(if $(LAB),,-v) $(E2EFLAGS) ./...

# The three pairs that test-e2e leaves out.
test-runtimes: build lab lab-1.7
	@test -x "$(CRUN)" || { echo "Install crun, or name it: make $@ CRUN=/path/to/crun"; exit 1; }
	LAB_OCI_RUNTIME=$(CRUN) $(LAB_TEST) -timeout 30m $(E2EFLAGS) ./e2e
	LAB_CONTAINERD_DIR=$(CURDIR)/$(OLD_DIR) $(LAB_TEST) -timeout 30m $(E2EFLAGS) ./e2e
	LAB_CONTAINERD_DIR=$(CURDIR)/$(OLD_DIR) LAB_OCI_RUNTIME=$(CRUN) $(LAB_TEST) -timeout 30m $(E2EFLAGS) ./e2e

# Only the tests whose result depends on the runtime: creates, updates, restarts and upgrades.
RUNTIME_TESTS := FirstInstruction|MoveBefore|QuotaIsLifted|Update|SwapLimit|Restart|Rollbacks|SnippetsTurn|Release

test-runtimes-short: E2EFLAGS += -run '$(RUNTIME_TESTS)'
test-runtimes-short: test-runtimes

test-chaos: build lab
	$(LAB_TEST) -timeout 0 -v ./chaos $(CHAOSFLAGS)

lint:
	golangci-lint run ./...
	cd test && golangci-lint run ./...

vet:
	$(GO) vet ./...
	$(GO) -C test vet -tags cluster ./...

bench: build $(if $(LAB),cluster)
	$(GO) run ./internal/testkit/bench -corral bin/corral
	@CGO_ENABLED=0 $(GO) -C test build -o bin/bench ./bench
	$(LAB_BIN)/bench

demo: build $(LAB)
	@CGO_ENABLED=0 $(GO) -C test build -o bin/demo ./demo
	@$(LAB_BIN)/demo

lab: $(RUNTIME)
	@CGO_ENABLED=0 $(GO) -C test build -ldflags '-s -w' -o bin/ ./probe ./lab/keeper

lab-1.7: $(OLD)

$(RUNTIME): test/tools/go.mod

$(CONTAINERD):
	@echo "Building $(@F), once. The first one takes a few minutes."
	@CGO_ENABLED=0 $(GO) -C test/tools build -tags 'no_btrfs no_devmapper no_zfs' -ldflags '-s -w' \
		-o $(CURDIR)/$@ github.com/containerd/containerd/v2/cmd/$(@F)
	@touch $@

$(OLD): test/tools-1.7/go.mod
	@echo "Building $(@F) 1.7, once."
	@CGO_ENABLED=0 $(GO) -C test/tools-1.7 build -tags 'no_aufs no_btrfs no_devmapper no_zfs' -ldflags '-s -w' \
		-o $(CURDIR)/$@ github.com/containerd/containerd/cmd/$(@F)
	@touch $@

$(LAB_BIN)/crictl:
	@echo "Building crictl, once."
	@CGO_ENABLED=0 $(GO) -C test/tools build -ldflags '-s -w' -o $(CURDIR)/$@ sigs.k8s.io/cri-tools/cmd/crictl
	@touch $@

$(LAB_BIN)/runc:
	@echo "Building runc, once."
	@CGO_ENABLED=1 $(GO) -C test/tools build -ldflags '-s -w' -o $(CURDIR)/$@ github.com/opencontainers/runc
	@touch $@

HELM ?= helm

# The plain manifest is the chart with its default values.
manifest:
	@install -D -m 0644 contrib/monitoring/alerts.yaml contrib/helm/corral/files/alerts.yaml
	@{ printf '%s\n' '# Made by `make manifest`; change the chart, not this file.' \
			'apiVersion: v1' 'kind: Namespace' 'metadata:' '  name: corral-system' \
			'  labels:' '    pod-security.kubernetes.io/enforce: privileged' && \
		$(HELM) template corral contrib/helm/corral --namespace corral-system --kube-version 1.34.0; } > contrib/corral.yaml

clean:
	rm -rf bin $(LAB_BIN)

-include test/cluster.mk test/guest.mk test/guestcluster.mk
