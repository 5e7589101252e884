GO      ?= go
PREFIX  ?= /usr/local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

LDFLAGS := -s -w -X github.com/corral-nri/corral/internal/cli.version=$(VERSION)

# Extra `go test` flags for the crictl suite, such as -run or -v.
E2EFLAGS ?=

LAB_BIN    := test/bin
CONTAINERD := $(addprefix $(LAB_BIN)/,containerd containerd-shim-runc-v2 ctr)
RUNTIME    := $(CONTAINERD) $(LAB_BIN)/crictl $(LAB_BIN)/runc

# Only root can start the lab, so nobody else waits for its runtime to build.
LAB := $(if $(filter 0,$(shell id -u)),lab)

.PHONY: build install test test-unit test-e2e lint vet bench demo lab clean

build:
	@CGO_ENABLED=0 $(GO) build -trimpath -ldflags '$(LDFLAGS)' -o bin/corral ./cmd/corral

install: build
	install -D -m 0755 bin/corral $(DESTDIR)$(PREFIX)/bin/corral

test: test-unit test-e2e

test-unit:
	$(GO) test ./...

# Verbose without root, or `go test` would hide why every test was skipped.
test-e2e: build $(LAB)
	CGO_ENABLED=0 $(GO) -C test test -count=1 -timeout 30m $(if $(LAB),,-v) $(E2EFLAGS) ./...

lint:
	golangci-lint run ./...
	cd test && golangci-lint run ./...

vet:
	$(GO) vet ./...
	$(GO) -C test vet ./...

bench: build $(LAB)
	$(GO) run ./internal/bench -corral bin/corral
	@CGO_ENABLED=0 $(GO) -C test build -o bin/bench ./bench
	$(LAB_BIN)/bench

demo: build $(LAB)
	@CGO_ENABLED=0 $(GO) -C test build -o bin/demo ./demo
	@$(LAB_BIN)/demo

lab: $(RUNTIME)
	@CGO_ENABLED=0 $(GO) -C test build -ldflags '-s -w' -o bin/ ./probe ./lab/keeper

$(RUNTIME): test/tools/go.mod

$(CONTAINERD):
	@echo "Building $(@F), once. The first one takes a few minutes."
	@CGO_ENABLED=0 $(GO) -C test/tools build -tags 'no_btrfs no_devmapper no_zfs' -ldflags '-s -w' \
		-o $(CURDIR)/$@ github.com/containerd/containerd/v2/cmd/$(@F)
	@touch $@

$(LAB_BIN)/crictl:
	@echo "Building crictl, once."
	@CGO_ENABLED=0 $(GO) -C test/tools build -ldflags '-s -w' -o $(CURDIR)/$@ sigs.k8s.io/cri-tools/cmd/crictl
	@touch $@

$(LAB_BIN)/runc:
	@echo "Building runc, once."
	@CGO_ENABLED=1 $(GO) -C test/tools build -ldflags '-s -w' -o $(CURDIR)/$@ github.com/opencontainers/runc
	@touch $@

clean:
	rm -rf bin $(LAB_BIN)

-include test/*.mk
