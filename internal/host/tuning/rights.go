package tuning

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/resctrl"
	"github.com/corral-nri/corral/topology"
)

const remedy = "set the chart's daemon.hostTuning, or run corral on the host as root"

// openShiftKeys are those that the dialect lets a pod set, though no pool names them.
const openShiftKeys = config.KeyBalance | config.KeyIRQs | config.KeyMaxWakeLatency | config.KeyGovernor

// Denied warns of each setting that this process lacks the rights for. Only the daemon
// should ask: the rights of a command such as `corral check` say nothing of the daemon's.
func Denied(root string, m *topology.Machine, cfg *config.Config) (problems config.Problems) {
	warn := func(line int, what string, why error) {
		if why != nil {
			problems = append(problems, warning(line, "%s has no effect in this daemon: %v; %s", what, why, remedy))
		}
	}
	for _, p := range cfg.Pools {
		for key, name := range keysOf(cfg, &p) {
			warn(p.Line, name, denied(root, m, key))
		}
	}
	if cfg.Speaks(config.OpenShift) {
		for key := range openShiftKeys.All() {
			warn(0, fmt.Sprintf("the dialect %s: %s", config.OpenShift, key), denied(root, m, key))
		}
	}
	for _, class := range slices.Sorted(maps.Keys(cfg.Colocation.Classes)) {
		if cfg.Colocation.Classes[class].Cache != nil {
			warn(cfg.Colocation.Line, fmt.Sprintf("class %s: cache", class), mayUseResctrl(root))
		}
	}
	return problems
}

// denied returns the right that this process lacks for a key, or nil.
func denied(root string, m *topology.Machine, key config.TuningKeys) error {
	switch key {
	case config.KeyIsolate, config.KeyBalance:
		return mayPartition(root)
	case config.KeyIRQs:
		return mayWrite(root, defaultAffinity)
	case config.KeyKernelWork:
		return cmp.Or(mayWrite(root, workqueueMask), mayWrite(root, watchdogMask), mayMoveThreads(root), maySteer(root))
	case config.KeyMaxWakeLatency:
		return mayWrite(root, ofFirstCPU(m, latencyFile))
	case config.KeyGovernor:
		return mayWrite(root, ofFirstCPU(m, governorFile))
	}
	return nil
}

var errHiddenThreads = errors.New("its pid namespace hides the kernel's threads")

func mayMoveThreads(root string) error {
	switch {
	case resctrl.ThreadsHidden(root):
		return errHiddenThreads
	case isProcfs(root) && !hasCapability(unix.CAP_SYS_NICE):
		return errors.New("it lacks CAP_SYS_NICE")
	}
	return nil
}

func maySteer(root string) error {
	if isProcfs(root) && !hasCapability(unix.CAP_NET_ADMIN) {
		return errors.New("it lacks CAP_NET_ADMIN")
	}
	return nil
}

// isProcfs tells a running host from a recorded one, which has plain files.
func isProcfs(root string) bool {
	var mount unix.Statfs_t
	err := unix.Statfs(filepath.Join(root, "proc"), &mount)
	return err == nil && mount.Type == unix.PROC_SUPER_MAGIC
}

// mayWrite passes over a file that is missing, of which Unsupported tells.
func mayWrite(root, file string) error {
	err := unix.Access(filepath.Join(root, file), unix.W_OK)
	switch {
	case errors.Is(err, unix.EROFS):
		return fmt.Errorf("/%s is mounted read-only", file)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("it may not write to /%s", file)
	}
	return nil
}

// mayPartition asks for what the kernel does of a partition whose parent is not one.
func mayPartition(root string) error {
	var mount unix.Statfs_t
	err := unix.Statfs(filepath.Join(root, "sys/fs/cgroup"), &mount)
	isKernels := err == nil && mount.Type == unix.CGROUP2_SUPER_MAGIC // a recorded machine has plain files
	switch {
	case isKernels && !hasCapability(unix.CAP_SYS_ADMIN):
		return errors.New("it lacks CAP_SYS_ADMIN")
	case isKernels && mount.Flags&unix.ST_RDONLY != 0:
		return errors.New("/sys/fs/cgroup is mounted read-only")
	}
	return nil
}

// mayUseResctrl checks the folder, in which even root can make a group only with CAP_DAC_OVERRIDE.
func mayUseResctrl(root string) error {
	if !exists(root, resctrl.Mount+"/info") {
		return nil
	}
	if resctrl.ThreadsHidden(root) {
		return errors.New("its pid namespace hides the containers' threads")
	}
	return mayWrite(root, resctrl.Mount)
}

func hasCapability(capability int) bool {
	var sets [2]unix.CapUserData
	if err := unix.Capget(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &sets[0]); err != nil {
		return true // no warning is better than a false one
	}
	return sets[capability/32].Effective&(1<<(capability%32)) != 0
}
