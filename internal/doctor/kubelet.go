package doctor

import (
	"cmp"
	"fmt"
	"path/filepath"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/corral-nri/corral/internal/migrate"
)

// kubelet is the kubelet's settings, after its drop-ins and flags. Its
// checkpoints are the only trace of one that is built into another program, such as k3s.
type kubelet struct {
	migrate.Kubelet `yaml:",inline"`
	CgroupDriver    string `yaml:"cgroupDriver"`
	PodLogsDir      string `yaml:"podLogsDir"`
	found           bool
}

// Kubelet reads what a migration needs. A file that cannot be read is an error,
// since the pool file would be wrong without it.
func Kubelet(hostRoot string) (migrate.Kubelet, error) {
	h := newHost(hostRoot)
	k := h.kubelet()
	if len(h.unreadable) > 0 {
		return k.Kubelet, fmt.Errorf("%w; %s", h.unreadable[0], h.unreadable[0].fix())
	}
	k.Pods = map[string]migrate.PodName{}
	for _, dir := range h.glob(cmp.Or(k.PodLogsDir, "/var/log/pods") + "/*") {
		if parts := strings.Split(filepath.Base(dir), "_"); len(parts) == 3 {
			k.Pods[parts[2]] = migrate.PodName{Namespace: parts[0], Name: parts[1]}
		}
	}
	return k.Kubelet, nil
}

func (h *host) kubelet() (k kubelet) {
	p, running := h.find("kubelet")
	rootDir := cmp.Or(p.flag("--root-dir"), "/var/lib/kubelet")
	k.ConfigFile = cmp.Or(p.flag("--config"), "/var/lib/kubelet/config.yaml")
	var files []string
	if !running || p.flag("--config") != "" {
		files = append(files, k.ConfigFile)
	}
	if dropIns := p.flag("--config-dir"); dropIns != "" {
		files = append(files, h.glob(dropIns+"/*.conf")...)
	}
	for _, file := range files {
		k.found = h.load(file, func(data []byte) error { return yaml.Unmarshal(data, &k) }) || k.found
	}
	for flag, setting := range map[string]*string{
		"--cgroup-driver": &k.CgroupDriver, "--reserved-cpus": &k.ReservedCPUs,
		"--cpu-manager-policy": &k.CPUPolicy, "--memory-manager-policy": &k.MemoryPolicy,
		"--topology-manager-policy": &k.TopologyPolicy, "--topology-manager-scope": &k.TopologyScope,
	} {
		*setting = cmp.Or(p.flag(flag), *setting)
	}
	for flag, setting := range map[string]*map[string]string{
		"--cpu-manager-policy-options": &k.CPUOptions, "--kube-reserved": &k.KubeReserved, "--system-reserved": &k.SystemReserved,
	} {
		if values := p.flags(flag); values != nil {
			*setting = parsePairs(strings.Join(values, ",")) // a flag replaces the file's whole map
		}
	}
	for name, state := range map[string]*migrate.Checkpoint{"cpu_manager_state": &k.CPUState, "memory_manager_state": &k.MemoryState} {
		state.Path = filepath.Join(rootDir, name)
		h.load(state.Path, state.Decode)
	}
	k.found = k.found || running || k.CPUState.Policy != ""
	return k
}

// parsePairs reads "a=1,b=2".
func parsePairs(text string) map[string]string {
	pairs := map[string]string{}
	for pair := range strings.SplitSeq(text, ",") {
		if key, value, ok := strings.Cut(pair, "="); ok {
			pairs[strings.TrimSpace(key)] = strings.TrimSpace(value)
		}
	}
	return pairs
}

func checkKubelet(k kubelet) []Finding {
	if !k.found {
		return []Finding{check("kubelet").ok("there is none, and corral needs none")}
	}
	return []Finding{
		k.checkManager("cpu", "none", k.CPUPolicy, k.CPUState),
		k.checkManager("memory", "None", k.MemoryPolicy, k.MemoryState),
	}
}

func (k kubelet) checkManager(manager, off, policy string, state migrate.Checkpoint) Finding {
	c := check(manager + "-manager")
	isOn := func(policy string) bool { return policy != "" && !strings.EqualFold(policy, off) }
	fix := fmt.Sprintf("stop the kubelet, set `%sManagerPolicy: %s` in %s and drop any --%s-manager-policy flag, delete %s, and start it",
		manager, off, k.ConfigFile, manager, state.Path)
	if isOn(k.CPUState.Policy) {
		fix = "run `corral doctor --migrate`, which gives the pool file and the steps that keep each container on its CPUs"
	}
	switch {
	case isOn(policy):
		return c.fail(fmt.Sprintf("the kubelet's policy is %s, so it writes the same cpusets as corral", policy), fix)
	case isOn(state.Policy):
		return c.fail(fmt.Sprintf("%s shows that the kubelet last started with the policy %s", state.Path, state.Policy), fix)
	default:
		return c.ok("the kubelet's policy is " + off)
	}
}
