// Package kubelet reads what a node's kubelet is set to do with CPUs and memory, and decides whether
// that leaves the CPUs to corral. It reads files and /proc alone, so it needs no capability.
package kubelet

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"

	"github.com/corral-nri/corral/internal/host/hostfs"
)

// DefaultDir is the kubelet's folder, unless its --root-dir names another.
const DefaultDir = "/var/lib/kubelet"

// Source says where to look for the kubelet.
type Source struct {
	HostRoot string
	Dir      string // the kubelet's folder on the host; empty means the kubelet's own --root-dir
}

// Config is the part of a KubeletConfiguration that concerns corral.
type Config struct {
	CPUPolicy         string            `yaml:"cpuManagerPolicy"`
	CPUOptions        map[string]string `yaml:"cpuManagerPolicyOptions"`
	MemoryPolicy      string            `yaml:"memoryManagerPolicy"`
	MemoryReservation string            `yaml:"memoryReservationPolicy"`
	TopologyPolicy    string            `yaml:"topologyManagerPolicy"`
	TopologyScope     string            `yaml:"topologyManagerScope"`
	ReservedCPUs      string            `yaml:"reservedSystemCPUs"`
	KubeReserved      map[string]string `yaml:"kubeReserved"`
	SystemReserved    map[string]string `yaml:"systemReserved"`
	CgroupDriver      string            `yaml:"cgroupDriver"`
	PodLogsDir        string            `yaml:"podLogsDir"`
}

// Settings is all that is known of a node's kubelet. Its paths are the host's.
type Settings struct {
	Config // after the drop-ins and the flags

	// Found is false on a host with no trace of a kubelet.
	Found bool
	// Program is "kubelet", or the one that it is built into. It is empty if no process was seen.
	Program    string
	Dir        string
	ConfigFile string // empty if it has none

	CPUState    Checkpoint
	MemoryState Checkpoint

	// Unread has an error for each file that Config should take account of, and does not.
	Unread []error

	process process
	files   []string // the files and folders that Config comes from
}

// ConfigName names the config file to a person.
func (s Settings) ConfigName() string { return cmp.Or(s.ConfigFile, "the kubelet's config") }

// Checkpoint is the state file of the kubelet's CPU or memory manager. The kubelet writes it as it starts,
// under any policy, and refuses to start with that of another policy. So it names the policy in force,
// which the config file need not.
type Checkpoint struct {
	Path   string
	Policy string // empty if the file is missing or unreadable
	State  []byte // the manager's own JSON
	Err    error  // why a file that may be there could not be read
	// Earlier is the policy that a Watcher last saw in a file that no longer tells.
	Earlier string
}

// Decode reads the file's content.
func (c *Checkpoint) Decode(data []byte) error {
	var file struct{ PolicyName, Data string }
	if err := json.Unmarshal(data, &file); err != nil {
		return err
	}
	// The newest format keeps the state as a string, beside its checksum.
	if file.Data != "" {
		return c.Decode([]byte(file.Data))
	}
	if file.PolicyName == "" {
		return errors.New("it names no policy")
	}
	c.Policy = file.PolicyName
	c.State = data
	return nil
}

// Read looks through the node's processes for the kubelet, and reads its files.
func Read(source Source) Settings {
	return read(source, findProcess(source))
}

func read(source Source, p process) Settings {
	root := hostfs.Root(source.HostRoot)
	s := Settings{Program: p.Name(), Dir: cmp.Or(source.Dir, p.dir()), process: p}
	s.readConfig(root)
	s.applyFlags()
	s.CPUState = readCheckpoint(root, filepath.Join(s.Dir, "cpu_manager_state"))
	s.MemoryState = readCheckpoint(root, filepath.Join(s.Dir, "memory_manager_state"))
	if source.Dir != "" && s.CPUState.Policy == "" && s.CPUState.Err == nil {
		_, s.CPUState.Err = root.ReadDir(source.Dir) // a misspelt folder must not pass for an empty one
	}
	s.Found = s.Program != "" || s.ConfigFile != "" || s.CPUState.Policy != "" || s.CPUState.Err != nil
	return s
}

func readCheckpoint(root hostfs.Root, path string) Checkpoint {
	c := Checkpoint{Path: path}
	err := root.Load(path, c.Decode)
	if !errors.Is(err, fs.ErrNotExist) {
		c.Err = err
	}
	return c
}

// usualConfigFiles stand in for the --config of a kubelet that is stopped, or hidden.
var usualConfigFiles = []string{
	"/etc/kubernetes/kubelet.yaml",         // Talos
	"/etc/kubernetes/kubelet/config",       // Bottlerocket
	"/etc/kubernetes/kubelet/config.json",  // EKS
	"/home/kubernetes/kubelet-config.yaml", // GKE
}

func (s *Settings) readConfig(root hostfs.Root) {
	s.Unread = slices.Clone(s.process.unread)
	s.ConfigFile = s.process.Flag("--config")
	if s.Program == "" {
		kubeadm := filepath.Join(s.Dir, "config.yaml")
		candidates := append([]string{kubeadm}, usualConfigFiles...)
		if i := slices.IndexFunc(candidates, root.Exists); i >= 0 {
			s.ConfigFile = candidates[i]
		} else {
			s.files = append(s.files, kubeadm)
		}
	}
	if s.ConfigFile != "" {
		s.merge(root, s.ConfigFile)
	}
	if dropIns := s.process.Flag("--config-dir"); dropIns != "" {
		s.mergeDropIns(root, dropIns)
	}
}

// merge decodes a file over those before it.
func (s *Settings) merge(root hostfs.Root, path string) {
	s.files = append(s.files, path)
	err := root.Load(path, s.decode)
	if err != nil {
		s.Unread = append(s.Unread, err)
	}
}

func (c *Config) decode(data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil {
		return err
	}
	dropRepeatedKeys(&document)
	return document.Decode(c)
}

// dropRepeatedKeys keeps the last of each, as the kubelet does. The decoder would refuse them.
func dropRepeatedKeys(node *yaml.Node) {
	for _, child := range node.Content {
		dropRepeatedKeys(child)
	}
	if node.Kind != yaml.MappingNode {
		return
	}
	last := map[string]*yaml.Node{}
	for pair := range slices.Chunk(node.Content, 2) {
		last[pair[0].Value] = pair[0]
	}
	var kept []*yaml.Node
	for pair := range slices.Chunk(node.Content, 2) {
		if last[pair[0].Value] == pair[0] {
			kept = append(kept, pair...)
		}
	}
	node.Content = kept
}

// mergeDropIns goes through subfolders too, in the order of their names, as the kubelet does.
func (s *Settings) mergeDropIns(root hostfs.Root, dir string) {
	s.files = append(s.files, dir)
	entries, err := root.ReadDir(dir)
	if err != nil {
		s.Unread = append(s.Unread, err)
	}
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			s.mergeDropIns(root, path)
		} else if filepath.Ext(path) == ".conf" {
			s.merge(root, path)
		}
	}
}

func (s *Settings) applyFlags() {
	for flag, setting := range map[string]*string{
		"--cgroup-driver":           &s.CgroupDriver,
		"--reserved-cpus":           &s.ReservedCPUs,
		"--cpu-manager-policy":      &s.CPUPolicy,
		"--memory-manager-policy":   &s.MemoryPolicy,
		"--topology-manager-policy": &s.TopologyPolicy,
		"--topology-manager-scope":  &s.TopologyScope,
	} {
		if s.process.Flags(flag) != nil {
			*setting = s.process.Flag(flag)
		}
	}
	for flag, setting := range map[string]*map[string]string{
		"--cpu-manager-policy-options": &s.CPUOptions,
		"--kube-reserved":              &s.KubeReserved,
		"--system-reserved":            &s.SystemReserved,
	} {
		if values := s.process.Flags(flag); values != nil {
			*setting = parsePairs(strings.Join(values, ",")) // a flag replaces the file's whole map
		}
	}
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
