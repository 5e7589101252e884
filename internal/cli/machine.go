package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/doctor"
	"github.com/corral-nri/corral/internal/host/kubelet"
	"github.com/corral-nri/corral/internal/host/tuning"
	"github.com/corral-nri/corral/internal/simulate/example"
	"github.com/corral-nri/corral/topology"
)

// machine is a host's hardware with its kubelet's settings, or the example.
type machine struct {
	*topology.Machine
	name    string // as --host-root has it
	host    host
	kubelet kubelet.Settings
	example bool
}

func readMachine(flags *hostFlags, root string, useExample bool) (machine, error) {
	if useExample {
		hardware, _ := example.Server()
		return machine{Machine: hardware, name: root, host: host{Paths: flags.given}, example: true}, nil
	}
	h, err := flags.findMachine(root)
	if err != nil {
		return machine{}, err
	}
	hardware, err := topology.Read(h.HostRoot)
	if err != nil {
		return machine{}, h.asGiven(err)
	}
	settings := h.readKubelet()
	return machine{Machine: settings.On(hardware), name: root, host: h, kubelet: settings}, nil
}

func (m machine) inventory() (topology.Inventory, error) {
	if m.example {
		_, devices := example.Server()
		return topology.Inventory{Machine: m.Machine, Hugepages: m.UnusedHugepages(), Devices: devices}, nil
	}
	pages, err := topology.ReadHugepages(m.host.HostRoot)
	if err != nil {
		return topology.Inventory{}, m.host.asGiven(err)
	}
	return topology.Inventory{Machine: m.Machine, Hugepages: pages, Devices: topology.ReadDevices(m.host.HostRoot)}, nil
}

// deviceNode is topology.DeviceNode on this machine.
func (m machine) deviceNode(name string) (int, error) {
	if !m.example {
		return topology.DeviceNode(m.host.HostRoot, name)
	}
	_, devices := example.Server()
	for _, d := range devices {
		address := strings.ToLower(name)
		if d.Address == address || d.Address == "0000:"+address || slices.Contains(d.Interfaces, name) {
			return d.Node, nil
		}
	}
	return -1, fmt.Errorf("this machine has no device %q", name)
}

func (m machine) interfaces() []string {
	if !m.example {
		return topology.Interfaces(m.host.HostRoot)
	}
	var names []string
	_, devices := example.Server()
	for _, d := range devices {
		names = append(names, d.Interfaces...)
	}
	return names
}

// showsTuning reports whether anything is known of what the host can tune.
func (m machine) showsTuning() bool { return !m.example && tuning.IsShown(m.host.HostRoot) }

// tuningObstacle is for plan.Machine.Obstacle.
func (m machine) tuningObstacle() func(config.TuningKeys, *config.Tuning) error {
	if !m.showsTuning() {
		return nil
	}
	return func(key config.TuningKeys, values *config.Tuning) error {
		return tuning.HostObstacle(m.host.HostRoot, m.Machine, key, values)
	}
}

// doubtDevices warns of the pools' defaults that cannot work here, and of the devices that may be misspelt.
func (m machine) doubtDevices(layout *allocator.Layout) config.Problems {
	problems := layout.DoubtDefaults(func(name string) (int, error) {
		node, err := m.deviceNode(name)
		if err != nil {
			return node, fmt.Errorf("%w%s", err, topology.SuggestInterface(name, m.interfaces()))
		}
		return node, nil
	})
	for _, p := range layout.Config().Pools {
		if _, found := layout.Machine().Pools.Near[p.Near]; found || p.Near == "" {
			continue
		}
		if hint := topology.SuggestInterface(p.Near, m.interfaces()); hint != "" {
			message := fmt.Sprintf("pool %q: near: %q may be misspelt%s", p.Name, p.Near, hint)
			problems = append(problems, config.Problem{Line: p.Line, Message: message, Warning: true})
		}
	}
	return problems
}

// notes warn where a daemon on this machine would not do as the layout says.
func (m machine) notes() config.Problems {
	var note string
	verdict := m.kubelet.Verdict()
	switch {
	case m.host.inPod && m.host.report != nil:
		note = "cannot see the node's kubelet, which may reserve CPUs or own them; " + doctor.ShowHost
	case verdict.Blind:
		note = verdict.Reason
	case verdict.StandBack:
		note = "corral stands back on this node, because " + verdict.Reason
	default:
		return nil
	}
	return config.Problems{{Message: note, Warning: true}}
}

// machineFlags choose the machine of a command that needs no daemon.
type machineFlags struct {
	*hostFlags
	example bool
}

func addMachineFlags(cmd *cobra.Command) *machineFlags {
	f := &machineFlags{hostFlags: addHostFlags(cmd)}
	oneHostRootFlag(cmd, &f.given.HostRoot)
	exampleFlag(cmd, &f.example)
	return f
}

func exampleFlag(cmd *cobra.Command, value *bool) {
	cmd.Flags().BoolVar(value, "example", false, "use a built-in machine of two sockets and 32 CPUs")
	keepApart(cmd, "example", "host-root", "each chooses the machine, so remove one")
}

func (f *machineFlags) read() (machine, error) {
	return readMachine(f.hostFlags, f.given.HostRoot, f.example)
}

func fit(m machine, cfg *config.Config) (*allocator.Layout, config.Problems) {
	located := m.Pools.Locating(cfg.NearDevices(), m.deviceNode)
	layout, problems := allocator.NewLayout(m.WithPools(located), cfg)
	problems = slices.Concat(problems, m.doubtDevices(layout), m.kubelet.Doubts(cfg))
	if cfg.Empty {
		const message = "the file is empty, as after a render that failed; for the defaults, write `pools: {}`"
		problems = append(problems, config.Problem{Message: message})
	}
	return layout, problems
}

func inLineOrder(problems config.Problems) config.Problems {
	slices.SortStableFunc(problems, func(a, b config.Problem) int { return a.Line - b.Line })
	return problems
}
