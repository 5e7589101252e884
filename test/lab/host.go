package lab

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/utils/cpuset"
)

// Host is the machine's CPUs, read without corral so that tests can check it.
type Host struct {
	// CPUs are online and not isolated: what the default shared pool starts with.
	CPUs cpuset.CPUSet
	// Cores groups CPUs by physical core, lowest first.
	Cores []cpuset.CPUSet
}

const cpuDir = "/sys/devices/system/cpu"

// ReadHost reads sysfs.
func ReadHost() (Host, error) {
	online, err := readCPUList("online")
	if err != nil {
		return Host{}, err
	}
	isolated, err := readCPUList("isolated")
	if err != nil {
		return Host{}, err
	}
	host := Host{CPUs: online.Difference(isolated)}
	for rest := host.CPUs; !rest.IsEmpty(); {
		core, err := readCPUList(fmt.Sprintf("cpu%d/topology/thread_siblings_list", rest.List()[0]))
		if err != nil {
			return Host{}, err
		}
		host.Cores = append(host.Cores, core.Intersection(rest))
		rest = rest.Difference(core)
	}
	return host, nil
}

// CheckRoom fails on a machine where corral can grant nothing, as it reserves the first core.
func (h Host) CheckRoom() error {
	if len(h.Cores) < 2 {
		return fmt.Errorf("an exclusive container needs a second core, and this machine has %d", len(h.Cores))
	}
	return nil
}

// Without returns the CPUs that are left to others by a whole-core grant.
func (h Host) Without(grant cpuset.CPUSet) cpuset.CPUSet {
	left := h.CPUs
	for _, core := range h.Cores {
		if !core.Intersection(grant).IsEmpty() {
			left = left.Difference(core)
		}
	}
	return left
}

// NodeOf returns a CPU's NUMA node. A kernel without NUMA has only node 0.
func NodeOf(cpu int) (string, error) {
	links, err := filepath.Glob(fmt.Sprintf("%s/cpu%d/node[0-9]*", cpuDir, cpu))
	if len(links) == 0 {
		return "0", err
	}
	return strings.TrimPrefix(filepath.Base(links[0]), "node"), nil
}

func readCPUList(name string) (cpuset.CPUSet, error) {
	content, err := os.ReadFile(filepath.Join(cpuDir, name))
	if err != nil {
		return cpuset.New(), err
	}
	return cpuset.Parse(strings.TrimSpace(string(content)))
}
