# The suites that need an emulated machine: see docs/guest.md.

GUEST   := $(LAB_BIN)/guest
PAYLOAD := $(GUEST)/payload/corral

# Extra flags for both test binaries, such as -test.run=Hotplug.
GUESTFLAGS ?=
# systemd or cgroupfs runs only that half.
GUESTDRIVER ?= all

.PHONY: test-guest test-guest-short guest guest-qemu

test-guest: guest
	test/guest/boot.sh $(GUEST) 'suites $(GUESTDRIVER) $(GUESTFLAGS)'

test-guest-short: guest
	test/guest/boot.sh $(GUEST) 'suites short $(GUESTFLAGS)'

# The guest's /corral is laid out as the source tree is, so the lab finds its parts.
guest: build lab guest-qemu $(GUEST)/base.cpio
	@rm -rf $(PAYLOAD) && mkdir -p $(PAYLOAD)
	@cp -r --parents bin/corral bin/corral-start contrib test/tools/go.mod $(RUNTIME) $(LAB_BIN)/keeper $(LAB_BIN)/probe $(PAYLOAD)
	@CGO_ENABLED=0 $(GO) -C test test -c -ldflags '-s -w' -o $(CURDIR)/$(PAYLOAD)/ ./e2e ./guest

guest-qemu:
	@command -v qemu-system-x86_64 >/dev/null || \
		{ apt-get update && apt-get install -y --no-install-recommends qemu-system-x86 xz-utils; }

$(GUEST)/base.cpio: test/guest/rootfs.sh | guest-qemu
	test/guest/rootfs.sh $(GUEST)
