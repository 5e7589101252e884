package cli

import (
	"fmt"
	"io"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/doctor"
	"github.com/corral-nri/corral/internal/migrate"
	"github.com/corral-nri/corral/internal/render"
	"github.com/corral-nri/corral/topology"
)

type diagnosis struct {
	Findings []doctor.Finding `json:"findings"`
}

func doctorCommand() *cobra.Command {
	var options doctor.Options
	var stateDir, poolFile string
	cmd := &cobra.Command{Use: "doctor", Short: "Check this node, and say how to fix each finding", Args: noArguments}
	hostRootFlag(cmd, &options.HostRoot)
	nriSocketFlag(cmd, &options.NRISocket)
	stateDirFlag(cmd, &stateDir)
	configFlag(cmd, &poolFile)
	migrating := cmd.Flags().Bool("migrate", false, "print the pool file and the steps that replace the kubelet's static CPU manager")
	cmd.MarkFlagsMutuallyExclusive("migrate", "config")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *migrating {
			migration, err := planMigration(options.HostRoot)
			if err != nil {
				return err
			}
			return show(cmd, output, migration, render.Migration)
		}
		if !cmd.Flags().Changed("nri-socket") {
			// /var/run is an absolute link, which would lead out of the host's root.
			options.NRISocket = filepath.Join(options.HostRoot, "run/nri/nri.sock")
		}
		options.Report, _ = fetchReport(cmd.Context(), stateDir) // that none answers is one of the findings
		if poolFile != "" {
			var problems config.Problems
			if options.Config, problems = config.Load(poolFile); options.Config == nil {
				return fmt.Errorf("%s: %w", poolFile, problems.Err())
			}
		} else if options.Report != nil && options.Report.Config.Path != "" {
			options.Config, _ = options.Report.Config.File.Parse() // it is in force, so it has no error
		}
		findings := doctor.Check(options)
		return verdict(show(cmd, output, diagnosis{findings}, func(w io.Writer, d diagnosis, style render.Style) error {
			return doctor.Print(w, d.Findings, style)
		}), doctor.Failed(findings))
	}
	return cmd
}

func planMigration(hostRoot string) (*migrate.Migration, error) {
	machine, err := topology.Read(hostRoot)
	if err != nil {
		return nil, err
	}
	kubelet, err := doctor.Kubelet(hostRoot)
	if err != nil {
		return nil, err
	}
	return migrate.Plan(machine, kubelet)
}
