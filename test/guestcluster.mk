# The suite in which the guest is a node of the private Kubernetes: see docs/guest.md.

GUEST_CLUSTER := $(LAB_BIN)/guest-cluster
KEEP          := $(LAB_BIN)/keep

# The release that the upgrade is tested from.
PREVIOUS     := d51526d
PREVIOUS_DIR := $(LAB_BIN)/previous

# Extra `go test` flags, such as -run.
GUESTCLUSTERFLAGS ?=

GUEST_CLUSTER_TEST = $(LAB_TEST) -tags cluster -timeout 2h -v ./guestcluster/suite $(GUESTCLUSTERFLAGS)

.PHONY: test-guest-cluster test-guest-cluster-short test-guest-cluster-up
.PHONY: guest-cluster guest-cluster-up guest-cluster-down $(KEEP)

test-guest-cluster: guest-cluster $(PREVIOUS_DIR)/corral.tar
	$(GUEST_CLUSTER_TEST)

# The scenario for CI.
test-guest-cluster-short: guest-cluster
	$(GUEST_CLUSTER_TEST) -short

# The same tests, on the cluster of guest-cluster-up.
test-guest-cluster-up: guest-cluster $(PREVIOUS_DIR)/corral.tar
	LAB_GUEST_CLUSTER=$(CURDIR)/$(GUEST_CLUSTER) $(GUEST_CLUSTER_TEST)

guest-cluster-up: guest-cluster $(KEEP)
	@$(KEEP) up $(CURDIR)/$(GUEST_CLUSTER)

guest-cluster-down: $(KEEP)
	@$(KEEP) down $(CURDIR)/$(GUEST_CLUSTER)

guest-cluster: lab image $(KUBE)/bin/kubelet $(LAB_BIN)/seccomp/runc guest-qemu $(GUEST)/base.cpio
	@CGO_ENABLED=0 $(GO) -C test build -ldflags '-s -w' -o $(CURDIR)/$(GUEST)/ ./guestcluster/server
	@CGO_ENABLED=0 $(GO) -C test build -ldflags '-s -w' -o $(CURDIR)/$(LAB_BIN)/ ./guestcluster/gpudriver

$(KEEP):
	@CGO_ENABLED=0 $(GO) -C test build -o $(CURDIR)/$@ ./guestcluster/keep

# Leaves that release's chart in $(PREVIOUS_DIR)/contrib, and its image, as corral:previous.
$(PREVIOUS_DIR)/corral.tar:
	@echo "Building the release $(PREVIOUS), once."
	@rm -rf $(PREVIOUS_DIR) && mkdir -p $(PREVIOUS_DIR)
	@git archive $(PREVIOUS) | tar -x -C $(PREVIOUS_DIR)
	@$(MAKE) --no-print-directory -C $(PREVIOUS_DIR) build VERSION=$(PREVIOUS)
	@install -D -t $(IMAGES)/previous/out $(PREVIOUS_DIR)/bin/*
	$(call build-image,$(HOST_ARCH),$(IMAGES)/previous,corral:previous,$@)
