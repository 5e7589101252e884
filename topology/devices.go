package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/corral-nri/corral/internal/base/bitset"
	"github.com/corral-nri/corral/internal/base/suggest"
)

const (
	pciDir = "sys/bus/pci/devices"
	netDir = "sys/class/net"
)

var (
	pciAddress    = regexp.MustCompile(`^([[:xdigit:]]{4,8}:)?[[:xdigit:]]{2}:[[:xdigit:]]{2}\.[0-7]$`)
	interfaceName = regexp.MustCompile(`^[^/:\s[:cntrl:]]{1,15}$`)
)

// DeviceNode returns the NUMA node of a PCI address or a network interface.
// It is -1 for a device that has none, or that lies on several, as a bond can.
func DeviceNode(root, name string) (node int, err error) {
	var entry, kind string
	switch {
	case pciAddress.MatchString(name):
		if strings.Count(name, ":") == 1 {
			name = "0000:" + name
		}
		entry = filepath.Join(pciDir, strings.ToLower(name))
		kind = "PCI device"
	case interfaceName.MatchString(name) && name != "." && name != "..":
		entry = filepath.Join(netDir, name)
		kind = "network interface"
	default:
		return -1, fmt.Errorf("%.40q is neither a PCI address, such as 0000:3b:00.0, "+
			"nor the name of a network interface", name)
	}
	tree := newDeviceTree(root)
	info, err := os.Stat(tree.resolve(entry))
	if err != nil || !info.IsDir() {
		return -1, fmt.Errorf("this machine has no %s %q", kind, name)
	}
	nodes := tree.nodes(entry)
	if nodes.Len() == 1 {
		return nodes.First(), nil
	}
	return -1, nil
}

// DeviceNodes returns DeviceNode of every PCI device, and of each interface that has hardware beneath it.
func DeviceNodes(root string) map[string]int {
	nodes := map[string]int{}
	for _, pattern := range []string{pciDir + "/*/numa_node", netDir + "/*/device", netDir + "/*/lower_*"} {
		files, _ := filepath.Glob(filepath.Join(root, pattern)) // the patterns are well formed
		for _, file := range files {
			name := filepath.Base(filepath.Dir(file))
			if node, err := DeviceNode(root, name); err == nil {
				nodes[name] = node
			}
		}
	}
	return nodes
}

// Interfaces lists the network interfaces that have hardware beneath them.
func Interfaces(root string) []string {
	var names []string
	for _, pattern := range []string{"*/device", "*/lower_*"} {
		files, _ := filepath.Glob(filepath.Join(root, netDir, pattern)) // the patterns are well formed
		for _, file := range files {
			names = append(names, filepath.Base(filepath.Dir(file)))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// SuggestInterface returns a question to end a message with, if a missing device's name is like an interface's.
func SuggestInterface(name string, devices []string) string {
	interfaces := slices.DeleteFunc(slices.Clone(devices), pciAddress.MatchString)
	if nearest, likely := suggest.Nearest(name, interfaces); likely {
		return fmt.Sprintf("; did you mean %q?", nearest)
	}
	return ""
}

// DeviceFileNodes returns the NUMA nodes, sorted, of the hardware behind a
// device file at path in a container. Most files have none.
func DeviceFileNodes(root string, block bool, major, minor int64, path string) []int {
	class := "char"
	if block {
		class = "block"
	}
	entry := fmt.Sprintf("sys/dev/%s/%d:%d", class, major, minor)
	target, err := os.Readlink(filepath.Join(root, entry))
	inSysfs := err == nil
	if inSysfs {
		path = target // a container may know the device by another name
	}
	var nodes bitset.Set
	switch {
	case !block && major == NvidiaMajor:
		nodes = nvidiaNodes(root, minor)
	case !block && filepath.Base(filepath.Dir(path)) == "vfio":
		group := strings.TrimPrefix(filepath.Base(path), "noiommu-")
		nodes = newDeviceTree(root).nodesOfAll(filepath.Join("sys/kernel/iommu_groups", group, "devices"), "")
	case inSysfs && (block || !strings.Contains(target, "/virtual/")):
		nodes = newDeviceTree(root).nodes(entry)
	}
	return slices.Collect(nodes.All())
}

// deviceTree follows the links between devices, and never out of its root.
type deviceTree struct {
	root    string
	visited map[string]bool // by nodes, so a tree serves one such question
}

func newDeviceTree(root string) deviceTree {
	if absolute, err := filepath.Abs(root); err == nil {
		root = absolute
	}
	if resolved, err := filepath.EvalSymlinks(root); err == nil {
		root = resolved
	}
	return deviceTree{root: root, visited: map[string]bool{}}
}

// resolve returns the real path of an entry, or "" if it is missing or outside the root.
func (t deviceTree) resolve(entry string) string {
	path, err := filepath.EvalSymlinks(filepath.Join(t.root, entry))
	if err != nil || !strings.HasPrefix(path, filepath.Join(t.root, "sys")+"/") {
		return ""
	}
	return path
}

// nodes returns the node of a device's nearest ancestor that has one, or else
// those of the devices that it is stacked on. A device adds its nodes only once,
// which bounds the work where links form a circle.
func (t deviceTree) nodes(entry string) bitset.Set {
	path := t.resolve(entry)
	if path == "" || t.visited[path] {
		return bitset.Set{}
	}
	t.visited[path] = true
	for dir := path; dir != t.root; dir = filepath.Dir(dir) {
		text, _ := readText(filepath.Join(dir, "numa_node"))
		node, err := strconv.Atoi(text)
		if err == nil && node >= 0 && node < bitset.Limit {
			return bitset.Of(node)
		}
	}
	dir := strings.TrimPrefix(path, t.root)
	interfaces := t.nodesOfAll(dir, "lower_")   // under a bond, a VLAN or a bridge
	disks := t.nodesOfAll(dir+"/slaves", "")    // under LVM or RAID
	paths := t.nodesOfAll(dir+"/multipath", "") // to an NVMe namespace
	return interfaces.Or(disks).Or(paths)
}

func (t deviceTree) nodesOfAll(dir, prefix string) (nodes bitset.Set) {
	for _, name := range namesIn(t.resolve(dir), prefix) {
		nodes = nodes.Or(t.nodes(filepath.Join(dir, name)))
	}
	return nodes
}
