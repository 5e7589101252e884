package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/request/koordinator"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/workload"
)

const maxMachines = 1000

// fleetFlags choose one machine or several.
type fleetFlags struct {
	*hostFlags
	hostRoots []string
	example   bool
	count     int
	labels    machineLabels
	devices   *perMachine
}

func addFleetFlags(cmd *cobra.Command) *fleetFlags {
	f := &fleetFlags{hostFlags: addHostFlags(cmd)}
	hostRootsFlag(cmd, &f.hostRoots)
	cmd.Flags().IntVar(&f.count, "machines", 1, "how many there are of each machine")
	exampleFlag(cmd, &f.example)
	f.labels = machineLabelsFlag(cmd)
	f.devices = perMachineFlag(cmd, "device",
		"the `places` of a plugin's or a DeviceClass's devices, as [MACHINE:]RESOURCE=PLACE,...,"+
			" such as nvidia.com/gpu=numa0,numa1")
	return f
}

// A site is one kind of machine, and the pool file as it lies there.
type site struct {
	name    string // as the flag has it
	machine machine
	layout  *allocator.Layout
	labels  map[string]string
	plugins plan.Plugins
}

// layOut lays its pool file on each machine, and returns the warnings too.
func (f *fleetFlags) layOut(pools poolFiles) (sites []site, warnings []string, err error) {
	if f.count < 1 || f.count > maxMachines/len(f.hostRoots) {
		return nil, nil, fmt.Errorf("--machines is %d; a plan takes from 1 to %d machines in all", f.count, maxMachines)
	}
	labels, err := f.labels.byMachine(f.hostRoots)
	if err != nil {
		return nil, nil, err
	}
	devices, err := f.devices.split(f.hostRoots)
	if err != nil {
		return nil, nil, err
	}
	for i, root := range f.hostRoots {
		if slices.Contains(f.hostRoots[:i], root) {
			return nil, nil, fmt.Errorf(
				"--host-root %s is given twice; for several of one machine, use --machines", root)
		}
		m, err := readMachine(f.hostFlags, root, f.example)
		if err != nil {
			return nil, nil, err
		}
		where := ""
		if len(f.hostRoots) > 1 {
			where = "on " + root + ": "
		}
		layout, problems := pools.layOut(m, labels[root])
		if err := problems.Err(); err != nil {
			return nil, nil, fmt.Errorf("%s%s: %w", where, pools.name, err)
		}
		for _, p := range slices.Concat(m.notes(), problems, checkNodeLabels(labels[root])) {
			warnings = append(warnings, where+p.String())
		}
		plugins, err := readPlugins(m, devices[root])
		if err != nil {
			return nil, nil, fmt.Errorf("%s%w", where, err)
		}
		s := site{name: root, machine: m, layout: layout, plugins: plugins}
		if len(labels) > 0 { // then a machine that was given none has none
			s.labels = plan.NodeLabels(labels[root])
		}
		sites = append(sites, s)
	}
	countEverywhere(sites)
	return sites, warnings, nil
}

// machinesAt returns the machines to plan on, which know where their interfaces and the pods' devices are.
func (f *fleetFlags) machinesAt(sites []site, pods []workload.Pod) []plan.Machine {
	var machines []plan.Machine
	for _, s := range sites {
		devices := plan.Devices{}
		deviceNames := plan.DeviceNames(all.Sources, s.layout.Config(), pods)
		for _, name := range slices.Concat(deviceNames, s.machine.interfaces()) {
			if node, err := s.machine.deviceNode(name); err == nil {
				devices[name] = node
			}
		}
		obstacle := s.machine.tuningObstacle()
		for n := range f.count {
			machines = append(machines, plan.Machine{
				Name:     f.name(s.name, n),
				Layout:   s.layout,
				Devices:  devices,
				Labels:   s.labels,
				Hints:    koordinator.Config{}.For(s.labels, nil).Hints,
				Plugins:  s.plugins,
				Obstacle: obstacle,
			})
		}
	}
	return machines
}

func (f *fleetFlags) name(root string, n int) string {
	if f.example {
		root = "example"
	}
	if f.count > 1 {
		return fmt.Sprintf("%s#%d", root, n+1)
	}
	return root
}
