package doctor

import (
	"fmt"
	"path"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/topology"
)

const cgroupRoot = "/sys/fs/cgroup"

// partitions is what the cpuset partitions of a cgroup tree hold.
type partitions struct {
	cpus    bitset.Set // of the valid ones
	invalid []string   // folders
}

// checkLostCPUs finds online CPUs that no task can run on. Before Linux 7.0, a partition that turns invalid
// keeps its CPUs from the host, and for good if it is then removed.
func checkLostCPUs(h *host) []Finding {
	const c = check("partitions")
	// Only the true root lacks cgroup.type; that of a cgroup namespace may rightly have fewer CPUs.
	if h.Exists(cgroupRoot + "/cgroup.type") {
		return nil
	}
	lost := h.cpusOutsideRoot()
	if lost.Empty() {
		return nil
	}
	var found partitions
	h.findPartitions(cgroupRoot, &found)
	lost = lost.Minus(found.cpus).And(h.cpusOutsideRoot()) // a partition may have ended during the walk
	if lost.Empty() {
		return []Finding{c.ok(cpusAre(found.cpus) + " in a valid partition")}
	}
	message := cpusAre(lost) + " online, but in neither the root cgroup nor a valid partition"
	if len(found.invalid) == 0 {
		return []Finding{c.fail(message, "drain the node and reboot it; the kernel has lost these CPUs")}
	}
	fix := fmt.Sprintf("write `member` to cpuset.cpus.partition in %s before that cgroup is removed. "+
		"The kernel then logs a warning, so with panic_on_warn, drain the node and reboot it instead",
		strings.Join(found.invalid, " and "))
	return []Finding{c.fail(message, fix)}
}

// cpusOutsideRoot is empty on cgroup v1.
func (h *host) cpusOutsideRoot() bitset.Set {
	online, err := topology.ReadOnline(string(h.Root))
	inRoot := h.effectiveCPUs(cgroupRoot)
	if err != nil || inRoot.Empty() {
		return bitset.Set{}
	}
	return bitset.From(online).Minus(inRoot)
}

// effectiveCPUs is empty for a cgroup that has gone.
func (h *host) effectiveCPUs(dir string) bitset.Set {
	text, _ := h.ReadFile(dir + "/cpuset.cpus.effective")
	cpus, _ := bitset.Parse(strings.TrimSpace(string(text)))
	return cpus
}

func (h *host) findPartitions(dir string, found *partitions) {
	text, _ := h.ReadFile(dir + "/cpuset.cpus.partition") // the root has none
	state := strings.TrimSpace(string(text))
	switch {
	case state == "root" || state == "isolated":
		found.cpus = found.cpus.Or(h.effectiveCPUs(dir))
	case strings.Contains(state, "invalid"):
		found.invalid = append(found.invalid, dir)
	}
	entries, _ := h.ReadDir(dir)
	for _, entry := range entries {
		if entry.IsDir() {
			h.findPartitions(path.Join(dir, entry.Name()), found)
		}
	}
}
