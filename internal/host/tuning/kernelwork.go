package tuning

import (
	"io/fs"
	"os"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/host/journal"
)

const (
	workqueueMask = "sys/devices/virtual/workqueue/cpumask"
	// workqueueRequest has what was written to workqueueMask, where that shows less the isolated partitions.
	workqueueRequest = workqueueMask + "_requested"
	isolatedByCgroup = "sys/fs/cgroup/cpuset.cpus.isolated"

	watchdogMask = "proc/sys/kernel/watchdog_cpumask"

	deviceDir = "sys/class/net"
	// defaultSteering is that of the reader's network namespace, whichever /proc it is read through.
	defaultSteering = "proc/sys/net/core/rps_default_mask"
)

// lackOfKernelWork is for a failure that touches every grant with that key.
func (w *Want) lackOfKernelWork(cause error) error {
	return purpose{key: config.KeyKernelWork, cpus: w.KernelWorkAway}.lack(cause)
}

// planWorkqueues moves the work that is bound to no CPU, such as writeback.
func (t *Tuner) planWorkqueues(p *plan) {
	_, written := t.store.Files[workqueueMask]
	if p.KernelWorkAway.Empty() && !written {
		return
	}
	// A written mask replaces the kernel's own exclusion of isolated partitions, so it must leave them out too.
	isolated := t.readList(isolatedByCgroup)
	if p.KernelWorkAway.Empty() {
		isolated = isolated.And(p.Partitioned) // another manager's must not put off the undo for good
	}
	quiet := p.KernelWorkAway.Or(isolated)
	if err := t.planMask(p, workqueueMask, quiet); err != nil {
		p.fail(p.lackOfKernelWork(err))
	}
}

// planWatchdog stops the lockup detectors, which wake each CPU every few seconds.
func (t *Tuner) planWatchdog(p *plan) {
	if p.KernelWorkAway.Empty() {
		return
	}
	current, err := t.read(watchdogMask)
	if err != nil {
		return // this kernel has no detector
	}
	original := t.original(watchdogMask, current)
	watched, _ := bitset.Parse(original) // the kernel wrote it
	if watched.Intersects(p.KernelWorkAway) {
		file := journal.File{Original: original, Written: watched.Minus(p.KernelWorkAway).String()}
		why := purpose{key: config.KeyKernelWork, cpus: watched.And(p.KernelWorkAway)}
		p.files[watchdogMask] = setting{file, why, current}
	}
}

// planSteering narrows the masks that send received packets to a quiet CPU. An empty mask stays so: the
// packet is then handled where it arrives, which on a quiet CPU is within the container's own system call.
func (t *Tuner) planSteering(p *plan) {
	if p.KernelWorkAway.Empty() {
		return
	}
	t.devices = t.listDevices()
	queues, _ := fs.Glob(os.DirFS(t.root), deviceDir+"/*/queues/rx-*/rps_cpus") // the pattern is sound
	for _, file := range append(queues, defaultSteering) {
		_ = t.planMask(p, file, p.KernelWorkAway) // the device has gone, or the kernel has no default
	}
}

func (t *Tuner) listDevices() []string {
	devices, _ := fs.Glob(os.DirFS(t.root), deviceDir+"/*") // the pattern is sound
	return devices
}

// planMask takes the quiet CPUs out of a hexadecimal mask. Its error is that of the read.
func (t *Tuner) planMask(p *plan, file string, quiet bitset.Set) error {
	current, err := t.read(file)
	if err != nil {
		return err
	}
	original := t.original(file, current)
	cpus := parseMask(original)
	if !cpus.Intersects(quiet) {
		return nil
	}
	text := formatMask(t.moveWork(p, quiet, cpus), current)
	why := purpose{key: config.KeyKernelWork, cpus: cpus.And(quiet)}
	p.files[file] = setting{journal.File{Original: original, Written: text}, why, current}
	return nil
}

// moveWork is awayFrom, but brings no work to a CPU of nohz_full. The kernel would drop that from a steering mask.
func (t *Tuner) moveWork(p *plan, quiet, affinity bitset.Set) bitset.Set {
	moved := p.awayFrom(quiet, affinity)
	if moved.Within(affinity) {
		return moved
	}
	return moved.PreferWithin(moved.Minus(t.readList(cpuDir + "/nohz_full")))
}

// readList returns no CPUs for a file that is missing, or has no list.
func (t *Tuner) readList(file string) bitset.Set {
	text, _ := t.read(file)
	cpus, _ := bitset.Parse(text)
	return cpus
}
