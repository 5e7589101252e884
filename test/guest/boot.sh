#!/usr/bin/env bash
# Usage: boot.sh DIR COMMAND [QEMU FLAGS]
# Boots the guest that DIR holds, runs a shell command in its /corral, and exits with that command's status.
# The files below GUEST_PAYLOAD, by default DIR/payload, are laid over the guest's root. GUEST_PSI=1 turns PSI on.
set -euo pipefail
dir=$(realpath "$1")
run=$(mktemp -d -t corral-guest-XXXXXX)
trap 'rm -rf "$run"' EXIT
mkdir "$run/share"
echo "$2" >"$run/share/job"

# All of the guest's files lie in its memory, where the emulator translates each program only once.
archive() { (cd "$1" && find . | "$dir/busybox" cpio -o -H newc -R 0:0 2>/dev/null); }
{
	cat "$dir/base.cpio"
	archive "$(dirname "$0")/root"
	archive "${GUEST_PAYLOAD:-$dir/payload}"
} >"$run/initrd"

# The guest-only tests look for corral.guest. The rest saves emulated work:
# fixed addresses keep translations valid, and the TSC is the only cheap clock.
kernel=(corral.guest console=ttyS0 panic=-1 loglevel=4 mitigations=off nokaslr norandmaps tsc=reliable
	init_on_alloc=0 audit=0 lsm=capability "psi=${GUEST_PSI:-0}" nowatchdog numa_balancing=disable cryptomgr.notests
	transparent_hugepage=never no_timer_check rcupdate.rcu_cpu_stall_suppress=1)

# Without Intel as the vendor there is no SMT. One thread runs all CPUs: on two cores, a thread each took three times as long.
timeout --foreground "${GUEST_TIMEOUT:-2h}" qemu-system-x86_64 -nodefaults -display none -no-reboot \
	-accel "tcg,thread=single,tb-size=1024" -cpu Nehalem,vendor=GenuineIntel -smp 8,sockets=2,cores=2,threads=2 -m 3G \
	-object memory-backend-ram,id=m0,size=1536M -numa node,nodeid=0,cpus=0-3,memdev=m0 \
	-object memory-backend-ram,id=m1,size=1536M -numa node,nodeid=1,cpus=4-7,memdev=m1 \
	-kernel "$dir/vmlinuz" -initrd "$run/initrd" -append "${kernel[*]}" \
	-virtfs "local,path=$run/share,mount_tag=share,security_model=none" \
	-serial "file:$run/console" -serial stdio "${@:3}" </dev/null || true

if [ ! -s "$run/share/status" ]; then
	echo "The guest did not finish. The end of its console:" >&2
	tail -n 60 "$run/console" >&2
	exit 1
fi
exit "$(cat "$run/share/status")"
