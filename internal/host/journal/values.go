package journal

import (
	"maps"
	"slices"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/target"
)

// Values are what there is to undo.
type Values struct {
	// Files are those of sysfs and procfs, by their path below the host's root.
	Files map[string]File `json:"files,omitempty"`
	// Threads are the kernel's own, by their id.
	Threads map[int]Thread `json:"threads,omitempty"`
	// IRQBalance is set while irqbalance has a ban of corral's, to the CPUs that it banned before.
	IRQBalance *bitset.Set `json:"irqbalance,omitempty"`
	Cgroups
}

// File is a file's text before and after corral wrote it.
type File struct {
	Original string `json:"original"`
	Written  string `json:"written"`
	// Replaces is an earlier text of corral's. The file keeps it if corral ends between storing and writing.
	Replaces string `json:"replaces,omitempty"`
}

// Explains reports whether a file's text is corral's doing.
func (f File) Explains(text string) bool {
	return text == f.Written || text == f.Replaces && text != ""
}

// Thread is a kernel thread's affinity before and after corral set it. Both are empty if it has not.
type Thread struct {
	// Started, in clock ticks since the boot, tells it from a later thread with the same id.
	Started  uint64     `json:"started"`
	Original bitset.Set `json:"original,omitzero"`
	Written  bitset.Set `json:"written,omitzero"`
	// Replaces is as in a File.
	Replaces bitset.Set `json:"replaces,omitzero"`
}

// Equal reports whether two entries say the same.
func (t Thread) Equal(other Thread) bool {
	return t.Started == other.Started &&
		t.Original.Equal(other.Original) &&
		t.Written.Equal(other.Written) &&
		t.Replaces.Equal(other.Replaces)
}

// Cgroups are the values that belong to cgroups, by their folder.
type Cgroups struct {
	// Quotas are those that corral lifted, in microseconds a period.
	Quotas map[string]int64 `json:"quotas,omitempty"`
	// Knobs are colocation's, with the values to go back to.
	Knobs map[string]map[target.Knob]int64 `json:"knobs,omitempty"`
	// Partitions are the cgroups whose cpuset.cpus.exclusive is corral's.
	Partitions []string `json:"partitions,omitempty"`
	// PodCPUs holds, by a pod's cgroup, the cpuset that it had before corral wrote one. Most had an empty one.
	PodCPUs map[string]bitset.Set `json:"podCPUs,omitempty"`
}

// Empty reports whether no cgroup has anything to undo.
func (c Cgroups) Empty() bool { return c.equal(Cgroups{}) }

func (c Cgroups) equal(other Cgroups) bool {
	return maps.Equal(c.Quotas, other.Quotas) &&
		maps.EqualFunc(c.Knobs, other.Knobs, maps.Equal) &&
		slices.Equal(c.Partitions, other.Partitions) &&
		maps.EqualFunc(c.PodCPUs, other.PodCPUs, bitset.Set.Equal)
}

func (v Values) empty() bool { return v.equal(Values{}) }

func (v Values) equal(other Values) bool {
	sameBan := v.IRQBalance == other.IRQBalance
	if v.IRQBalance != nil && other.IRQBalance != nil {
		sameBan = v.IRQBalance.Equal(*other.IRQBalance)
	}
	return sameBan &&
		maps.Equal(v.Files, other.Files) &&
		maps.EqualFunc(v.Threads, other.Threads, Thread.Equal) &&
		v.Cgroups.equal(other.Cgroups)
}
