package tuning

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/host/cgroup"
	"github.com/corral-nri/corral/internal/host/kfile"
	"github.com/corral-nri/corral/internal/host/resctrl"
	"github.com/corral-nri/corral/internal/target"
	"github.com/corral-nri/corral/topology"
)

const releaseFile = "proc/sys/kernel/osrelease"

// Obstacle returns why this daemon cannot give a container one key of its tuning, or nil if no reason is known.
func Obstacle(root string, m *topology.Machine, key config.TuningKeys, values *config.Tuning) error {
	if err := HostObstacle(root, m, key, values); err != nil {
		return err
	}
	if err := denied(root, m, key); err != nil {
		return fmt.Errorf("the daemon lacks a right: %w; %s", err, remedy)
	}
	// The runtime makes a class's group when it starts, so only the daemon's answer goes by that.
	if key == config.KeyRDTClass && !exists(root, filepath.Join(resctrl.Mount, values.RDTClass)) {
		return fmt.Errorf("resctrl has no group %q; add that class to the runtime's RDT config", values.RDTClass)
	}
	return nil
}

// IsShown reports whether a root shows what its host can tune. A live host and a capture do; a bare topology does not.
func IsShown(root string) bool { return exists(root, releaseFile) }

// HostObstacle returns why the host cannot honour a key, whoever asks, or nil.
func HostObstacle(root string, m *topology.Machine, key config.TuningKeys, values *config.Tuning) error {
	switch key {
	case config.KeyIsolate, config.KeyBalance:
		if !cgroup.Open(root).CanPartition() {
			return errors.New("it needs cgroup v2 with the cpuset controller, and Linux 6.7 or later")
		}
	case config.KeyIRQs:
		return needFile(root, defaultAffinity)
	case config.KeyKernelWork:
		return needFile(root, workqueueMask)
	case config.KeyMaxWakeLatency:
		return needFile(root, ofFirstCPU(m, latencyFile))
	case config.KeyGovernor:
		return needGovernor(root, m, values.Governor)
	case config.KeyRDTClass:
		if !exists(root, resctrl.Mount+"/info") {
			return errors.New("resctrl is not mounted")
		}
	}
	return nil
}

// needGovernor takes "" for any governor.
func needGovernor(root string, m *topology.Machine, governor string) error {
	if !exists(root, ofFirstCPU(m, governorFile)) {
		return errors.New("the CPUs have no frequency driver")
	}
	available, _ := kfile.Read(filepath.Join(root, ofFirstCPU(m, "cpufreq/scaling_available_governors")))
	if governor != "" && available != "" && !slices.Contains(strings.Fields(available), governor) {
		return fmt.Errorf("there is no governor %q, only: %s", governor, available)
	}
	return nil
}

// NameOfKey names a pool's tuning key for a warning, if the pool's containers can come by it.
func NameOfKey(cfg *config.Config, p *config.Pool, key config.TuningKeys) (name string, possible bool) {
	sets := func(t config.Tuning) bool { return t.Differences(config.Tuning{})&key != 0 }
	setsForPool := func(r config.Rule) bool { return r.Use.Pool == p.Name && sets(r.Tuning.Values) }
	name = fmt.Sprintf("pool %q: %s", p.Name, key)
	switch {
	case sets(p.Tuning):
		return name, true
	case slices.ContainsFunc(cfg.Rules, setsForPool):
		return name + ", which a rule sets,", true
	case slices.Contains(p.Allow, key.String()):
		return name + ", which pods may set,", true
	}
	return "", false
}

// keysOf yields the tuning keys that a pool's containers can come by, each with its name in a warning.
func keysOf(cfg *config.Config, p *config.Pool) iter.Seq2[config.TuningKeys, string] {
	return func(yield func(config.TuningKeys, string) bool) {
		for key := range (^config.TuningKeys(0)).All() {
			if name, possible := NameOfKey(cfg, p, key); possible && !yield(key, name) {
				return
			}
		}
	}
}

// Unsupported warns of each tuning key that the host under root cannot honour.
// Its answer is the same for whoever asks; see Denied for the daemon's own rights.
func Unsupported(root string, m *topology.Machine, cfg *config.Config) (problems config.Problems) {
	for _, p := range cfg.Pools {
		for key, name := range keysOf(cfg, &p) {
			if err := HostObstacle(root, m, key, &p.Tuning); err != nil {
				problems = append(problems,
					warning(p.Line, "%s has no effect on this host: %v%s", name, err, whoIsRefused(cfg, &p, key)))
			} else if key == config.KeyIsolate && hasEarlyPartitions(root) {
				problems = append(problems, warning(p.Line, "%s is unreliable before Linux 6.11: "+
					"it takes effect only if every parent cgroup lists the CPUs in cpuset.cpus, "+
					"and the kernel may then not balance threads among them; upgrade the kernel", name))
			}
		}
	}
	return append(problems, Unbalanced(m, cfg)...)
}

// whoIsRefused ends a warning with the containers that requireTuning refuses for want of a pool's key, if any.
func whoIsRefused(cfg *config.Config, p *config.Pool, key config.TuningKeys) string {
	const start = "; requireTuning therefore refuses "
	requires := func(t config.Tuning) bool { return t.Required && t.Changes()&key != 0 }
	if requires(p.Tuning) {
		return start + "every container of the pool"
	}
	for _, rule := range cfg.Rules {
		if rule.Use.Pool == p.Name && requires(p.Tuning.With(rule.Tuning)) {
			return start + "every container of the " + rule.String()
		}
	}
	if p.Tuning.Required && p.AllowedTuning()&key != 0 {
		return start + "a container that sets it"
	}
	return ""
}

// Unbalanced warns of each exclusive pool with several CPUs in isolcpus.
func Unbalanced(m *topology.Machine, cfg *config.Config) (problems config.Problems) {
	for _, p := range cfg.Pools {
		unbalanced := m.Isolated.Intersection(m.Online)
		if !p.Isolated {
			unbalanced = unbalanced.Intersection(p.CPUs)
		}
		if p.Type == config.Exclusive && unbalanced.Size() > 1 {
			problems = append(problems, warning(p.Line, "pool %q: the kernel never balances threads among CPU %s, "+
				"which are in isolcpus; a container that gets several must pin its own threads", p.Name, unbalanced))
		}
	}
	return problems
}

// hasEarlyPartitions goes by the version, since no file shows the fixes of Linux 6.11.
// A kernel before 6.7 has partitions only by a vendor's backport, of which its version says nothing.
func hasEarlyPartitions(root string) bool {
	release, _ := kfile.Read(filepath.Join(root, releaseFile)) // a recorded machine may have none
	var major, minor int
	_, err := fmt.Sscanf(release, "%d.%d", &major, &minor)
	return err == nil && major == 6 && minor >= 7 && minor < 11
}

// UnsupportedQoS tells of the colocation settings that the host under root cannot honour in full.
func UnsupportedQoS(root string, c *config.Colocation) (notes []string) {
	if c.Burst == nil && c.Classes == nil {
		return nil
	}
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	cgroups := cgroup.Open(root)
	if c.Burst != nil && c.Burst.Kernel {
		if !cgroups.Has(target.KnobBurst) {
			note("kernel burst has no effect on this host: it needs Linux 5.14 or later")
		} else if percent := c.Burst.KernelPercent; percent > 100 {
			note("kernel burst is 100%% of the quota, and not %d%%: a mainline kernel allows no more", percent)
		}
	}
	for _, class := range slices.Sorted(maps.Keys(c.Classes)) {
		if c.Classes[class].Memory != (config.MemoryQoS{}) && !cgroups.Has(target.KnobMemoryMin) {
			note("the memory settings of class %s have no effect on this host: they need cgroup v2", class)
		}
		if c.Classes[class].Cache != nil && !exists(root, resctrl.Mount+"/info") {
			note("the cache settings of class %s have no effect on this host: resctrl is not mounted", class)
		}
	}
	return notes
}

func warning(line int, format string, args ...any) config.Problem {
	return config.Problem{Line: line, Warning: true, Message: fmt.Sprintf(format, args...)}
}

func exists(root, file string) bool {
	_, err := os.Stat(filepath.Join(root, file))
	return err == nil
}

func needFile(root, file string) error {
	if !exists(root, file) {
		return errors.New("there is no /" + file)
	}
	return nil
}

// ofFirstCPU names a file of one CPU, which stands for them all.
func ofFirstCPU(m *topology.Machine, name string) string {
	return fmt.Sprintf("%s/cpu%d/%s", cpuDir, m.Online.List()[0], name)
}
