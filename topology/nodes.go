package topology

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
)

const nodeDir = "sys/devices/system/node"

// maxNodes is the kernel's limit. It bounds the table of distances.
const maxNodes = 1024

// The distances that the kernel assumes when the firmware gives none.
const (
	localDistance  = 10
	remoteDistance = 20
)

// ReadMemoryNodes returns the nodes that have memory, and whether sysfs says. It reads one file, so it suits a poll.
func ReadMemoryNodes(root string) (ids bitset.Set, known bool) {
	s := &sysfs{root: root}
	ids, found := s.list(nodeDir + "/has_memory")
	return ids, found && s.err == nil
}

// nodeIDs is empty on a kernel without NUMA.
func (s *sysfs) nodeIDs() bitset.Set {
	if ids, found := s.list(nodeDir + "/online"); found {
		return ids
	}
	return s.numbered(nodeDir, "node")
}

// nodes gives a CPU to the first node that lists it. With emulated NUMA, all the parts of a real node list its CPUs.
func (s *sysfs) nodes(online bitset.Set) (nodes []Node) {
	ids := s.nodeIDs()
	if ids.Len() > maxNodes {
		s.fail(nodeDir, fmt.Errorf("has %d nodes, and no kernel has more than %d", ids.Len(), maxNodes))
		return nil
	}
	withMemory, listed := s.list(nodeDir + "/has_memory")
	var seen bitset.Set
	for id := range ids.All() {
		dir := fmt.Sprintf("%s/node%d", nodeDir, id)
		local := s.nodeCPUs(dir).And(online)
		memory, known := s.memory(dir + "/meminfo")
		hasMemory := withMemory.Has(id)
		if !listed {
			hasMemory = memory > 0 || !known
		}
		node := Node{
			ID:        id,
			CPUs:      local.Minus(seen).CPUSet(),
			HasMemory: hasMemory,
			Memory:    memory,
			Hugepages: s.hugepages(id),
			Distances: s.distances(dir+"/distance", id, ids),
		}
		if hasMemory && !local.Empty() && local.Within(seen) {
			node.Serves = local.CPUSet()
		}
		if s.err != nil {
			return nil
		}
		seen = seen.Or(local)
		nodes = append(nodes, node)
	}
	classifyMemory(s.root, nodes)
	return nodes
}

func (s *sysfs) nodeCPUs(dir string) bitset.Set {
	cpus, found := s.cpus(dir + "/cpulist")
	if found {
		return cpus
	}
	linked := s.numbered(dir, "cpu")
	if linked.Empty() {
		s.fail(dir+"/cpulist", fs.ErrNotExist)
	}
	return linked
}

func (s *sysfs) memory(file string) (bytes int64, known bool) {
	text, found := s.text(file)
	if !found {
		return 0, false
	}
	_, rest, _ := strings.Cut(text, "MemTotal:")
	kibibytes, _, found := strings.Cut(rest, "kB")
	if !found {
		s.fail(file, errors.New("has no MemTotal"))
	}
	return s.parseNumber(file, strings.TrimSpace(kibibytes)) << 10, true
}

func (s *sysfs) distances(file string, from int, ids bitset.Set) map[int]int {
	distances := defaultDistances(from, ids)
	text, found := s.text(file)
	if !found {
		return distances
	}
	row := strings.Fields(text)
	columns := ids
	if len(row) != columns.Len() { // it may still count nodes that went offline
		columns, _ = s.list(nodeDir + "/possible")
	}
	if len(row) != columns.Len() {
		s.fail(file, fmt.Errorf("has %d distances for %d nodes", len(row), ids.Len()))
		return nil
	}
	for i, to := range columns.List() {
		if ids.Has(to) {
			distances[to] = int(s.parseNumber(file, row[i]))
		}
	}
	return distances
}

func defaultDistances(from int, ids bitset.Set) map[int]int {
	distances := make(map[int]int, ids.Len())
	for to := range ids.All() {
		distances[to] = remoteDistance
	}
	distances[from] = localDistance
	return distances
}
