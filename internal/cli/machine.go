package cli

import (
	"slices"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/machines"
	"github.com/corral-nri/corral/topology"
)

// machineFlags choose the machine of a command that needs no daemon.
type machineFlags struct {
	hostRoot string
	example  bool
}

func addMachineFlags(cmd *cobra.Command) *machineFlags {
	f := &machineFlags{}
	hostRootFlag(cmd, &f.hostRoot)
	cmd.Flags().BoolVar(&f.example, "example", false, "use a built-in machine of two sockets and 32 CPUs")
	cmd.MarkFlagsMutuallyExclusive("example", "host-root")
	return f
}

func (f *machineFlags) read() (*topology.Machine, error) {
	if f.example {
		return machines.Example(), nil
	}
	return topology.Read(f.hostRoot)
}

// layOut reads a pool file, if one is named, and lays it on a machine. The
// layout is nil if the file has an error in itself.
func layOut(machine *topology.Machine, path string, labels map[string]string) (*allocator.Layout, config.Problems) {
	cfg, problems := config.Default(), config.Problems{}
	if path != "" {
		cfg, problems = config.LoadFor(path, labels)
	}
	if cfg == nil {
		return nil, problems
	}
	layout, misfits := fit(machine, cfg)
	return layout, inLineOrder(append(problems, misfits...))
}

func fit(machine *topology.Machine, cfg *config.Config) (*allocator.Layout, config.Problems) {
	layout, problems := allocator.NewLayout(machine, cfg)
	if cfg.Empty {
		problems = append(problems, config.Problem{Warning: true, Message: "the file is empty, so a running corral would not reload it; for the defaults, write `pools: {}`"})
	}
	return layout, problems
}

func inLineOrder(problems config.Problems) config.Problems {
	slices.SortStableFunc(problems, func(a, b config.Problem) int { return a.Line - b.Line })
	return problems
}
