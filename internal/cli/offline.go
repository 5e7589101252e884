package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/allocator"
	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/control"
	"github.com/corral-nri/corral/internal/machines"
	"github.com/corral-nri/corral/internal/manifest"
	"github.com/corral-nri/corral/internal/plan"
	"github.com/corral-nri/corral/internal/render"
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
func layOut(machine *topology.Machine, path string) (*allocator.Layout, config.Problems) {
	cfg, problems := config.Default(), config.Problems{}
	if path != "" {
		cfg, problems = config.Load(path)
	}
	if cfg == nil {
		return nil, problems
	}
	layout, misfits := allocator.NewLayout(machine, cfg)
	return layout, append(problems, misfits...)
}

func topologyCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "topology", Short: "Draw the machine", Args: cobra.NoArgs}
	machine, output := addMachineFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		m, err := machine.read()
		if err != nil {
			return err
		}
		return show(cmd, output, m, render.Topology)
	}
	return cmd
}

func planCommand() *cobra.Command {
	var poolFile string
	cmd := &cobra.Command{
		Use:   "plan MANIFEST...",
		Short: "Place Pods, Deployments and the like on a machine, without touching it",
		Long: "Place Pods, Deployments and the like on a machine, without touching it.\n" +
			"A manifest is a file, a folder, or - for standard input. Exits 1 if something does not fit.",
		Example: "  corral plan --example\n  corral plan --config pools.yaml app.yaml",
	}
	configFlag(cmd, &poolFile)
	machine, output := addMachineFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, paths []string) error {
		m, err := machine.read()
		if err != nil {
			return err
		}
		layout, problems := layOut(m, poolFile)
		if err := problems.Err(); err != nil {
			return fmt.Errorf("%s: %w", poolFile, err)
		}
		pods, notes, err := loadPods(cmd.InOrStdin(), paths, machine.example)
		if err != nil {
			return err
		}
		report := plan.Place(layout, control.Locator(machine.hostRoot, layout.Machine), pods)
		report.Config.Path, report.Warnings = poolFile, append(notes, report.Warnings...)
		for _, p := range problems {
			report.Config.Warnings = append(report.Config.Warnings, p.String())
		}
		return verdict(show(cmd, output, report, render.Report), len(report.Refusals) > 0)
	}
	return cmd
}

func loadPods(stdin io.Reader, paths []string, example bool) (pods []manifest.Pod, notes []string, err error) {
	if len(paths) == 0 && example {
		return manifest.Example(), nil, nil
	} else if len(paths) == 0 {
		return nil, nil, errors.New("name a manifest, or try `corral plan --example`")
	}
	for _, path := range paths {
		more, skipped, err := manifest.Load(path, stdin)
		if err != nil {
			return nil, nil, err
		}
		if pods, notes = append(pods, more...), append(notes, skipped...); len(pods) > manifest.MaxPods {
			return nil, nil, fmt.Errorf("%s: more than %d pods in all; plan fewer at a time", path, manifest.MaxPods)
		}
	}
	return pods, notes, nil
}

type checkResult struct {
	File     string          `json:"file"`
	Valid    bool            `json:"valid"`
	Problems config.Problems `json:"problems"`
}

func checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE",
		Short: "Validate a pool file, bare or in a ConfigMap, against a machine",
		Long:  "Validate a pool file, bare or in a ConfigMap, against a machine.\nExits 1 on an error, and 0 on warnings.",
		Args:  cobra.ExactArgs(1),
	}
	machine, output := addMachineFlags(cmd), outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		m, err := machine.read()
		if err != nil {
			return err
		}
		_, problems := layOut(m, args[0])
		result := checkResult{args[0], problems.Err() == nil, append(config.Problems{}, problems...)}
		return verdict(show(cmd, output, result, drawCheck), !result.Valid)
	}
	return cmd
}

func drawCheck(w io.Writer, result checkResult, _ render.Style) error {
	var text []byte
	for _, p := range result.Problems {
		level := "error"
		if p.Warning {
			level = "warning"
		}
		text = fmt.Appendf(text, "%s: %s: %s\n", result.File, level, p)
	}
	if result.Valid {
		text = fmt.Appendf(text, "%s: valid\n", result.File)
	}
	_, err := w.Write(text)
	return err
}
