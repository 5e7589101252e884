package doctor

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"
)

// kubelet is the kubelet's settings, after its drop-ins and flags.
type kubelet struct {
	CgroupDriver string `yaml:"cgroupDriver"`
	CPUPolicy    string `yaml:"cpuManagerPolicy"`
	MemoryPolicy string `yaml:"memoryManagerPolicy"`

	found                 bool
	configFile            string
	cpuState, memoryState checkpoint
}

// checkpoint tells the policy that a manager last ran with. It is the only
// trace of a kubelet that is built into another program, such as k3s.
type checkpoint struct {
	Policy string `json:"policyName"`
	path   string
}

func (h *host) kubelet() (k kubelet) {
	p, running := h.find("kubelet")
	rootDir := cmp.Or(p.flag("--root-dir"), "/var/lib/kubelet")
	k.configFile = cmp.Or(p.flag("--config"), "/var/lib/kubelet/config.yaml")
	var files []string
	if !running || p.flag("--config") != "" {
		files = append(files, k.configFile)
	}
	if dropIns := p.flag("--config-dir"); dropIns != "" {
		files = append(files, h.glob(dropIns+"/*.conf")...)
	}
	for _, file := range files {
		k.found = h.load(file, func(data []byte) error { return yaml.Unmarshal(data, &k) }) || k.found
	}
	k.CgroupDriver = cmp.Or(p.flag("--cgroup-driver"), k.CgroupDriver)
	k.CPUPolicy = cmp.Or(p.flag("--cpu-manager-policy"), k.CPUPolicy)
	k.MemoryPolicy = cmp.Or(p.flag("--memory-manager-policy"), k.MemoryPolicy)
	k.cpuState = h.checkpoint(filepath.Join(rootDir, "cpu_manager_state"))
	k.memoryState = h.checkpoint(filepath.Join(rootDir, "memory_manager_state"))
	k.found = k.found || running || k.cpuState.Policy != ""
	return k
}

func (h *host) checkpoint(path string) checkpoint {
	c := checkpoint{path: path}
	h.load(path, func(data []byte) error { return json.Unmarshal(data, &c) })
	return c
}

func checkKubelet(k kubelet) []Finding {
	if !k.found {
		return []Finding{check("kubelet").ok("there is none, and corral needs none")}
	}
	return []Finding{
		k.checkManager("cpu", "none", k.CPUPolicy, k.cpuState),
		k.checkManager("memory", "None", k.MemoryPolicy, k.memoryState),
	}
}

func (k kubelet) checkManager(manager, off, policy string, state checkpoint) Finding {
	c := check(manager + "-manager")
	isOn := func(policy string) bool { return policy != "" && !strings.EqualFold(policy, off) }
	fix := fmt.Sprintf("drain the node, set `%sManagerPolicy: %s` in %s and drop any --%s-manager-policy flag, delete %s, and restart the kubelet",
		manager, off, k.configFile, manager, state.path)
	switch {
	case isOn(policy):
		return c.fail(fmt.Sprintf("the kubelet's policy is %s, so it writes the same cpusets as corral", policy), fix)
	case isOn(state.Policy):
		return c.fail(fmt.Sprintf("%s shows that the kubelet last started with the policy %s", state.path, state.Policy), fix)
	default:
		return c.ok("the kubelet's policy is " + off)
	}
}
