package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/config"
	"github.com/corral-nri/corral/internal/cli/doctor"
	"github.com/corral-nri/corral/internal/cli/migrate"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/topology"
)

type diagnosis struct {
	Findings []doctor.Finding `json:"findings"`
}

func doctorCommand() *cobra.Command {
	var poolFile string
	var labels map[string]string
	cmd := &cobra.Command{Use: "doctor", Short: "Check this node, and say how to fix each finding", Args: noArguments}
	flags := addHostFlags(cmd)
	oneHostRootFlag(cmd, &flags.given.HostRoot)
	nriSocketFlag(cmd, &flags.given.NRISocket)
	configFlag(cmd, &poolFile)
	nodeLabelFlag(cmd, &labels)
	migrating := cmd.Flags().Bool("migrate", false,
		"print the pool file and the steps that replace the kubelet's static CPU manager")
	keepApart(cmd, "migrate", "config", "it proposes a pool file and reads none, so remove --config")
	output := outputFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		h, err := flags.findNode()
		if err != nil {
			return err
		}
		if *migrating {
			migration, err := planMigration(h)
			if err != nil {
				return err
			}
			return show(cmd, output, migration, render.Migration)
		}
		findings, err := diagnose(h, poolFile, labels)
		if err != nil {
			return err
		}
		printErr := show(cmd, output, diagnosis{Findings: findings}, drawDiagnosis)
		return verdict(printErr, doctor.Failed(findings))
	}
	return cmd
}

func diagnose(h host, poolFile string, labels map[string]string) ([]doctor.Finding, error) {
	pools, err := poolsToCheck(poolFile, labels, h.report)
	if err != nil {
		return nil, err
	}
	if h.capture != "" {
		return doctor.CheckCapture(h.Paths, pools), nil
	}
	return doctor.Check(doctor.Options{Paths: h.Paths, InPod: h.inPod, Report: h.report, Config: pools}), nil
}

// poolsToCheck returns the pool file that is named, or else the daemon's, or else nil.
func poolsToCheck(poolFile string, labels map[string]string, report *status.Report) (*config.Config, error) {
	if poolFile != "" {
		cfg, problems := config.LoadFor(poolFile, labels)
		if cfg == nil {
			return nil, fmt.Errorf("%s: %w", poolFile, problems.Err())
		}
		return cfg, nil
	}
	if report == nil || report.Config.Path == "" {
		return nil, nil
	}
	cfg, _ := report.Config.File.Parse() // it is in force, so it has no error
	return cfg, nil
}

func drawDiagnosis(w io.Writer, d diagnosis, style render.Style) error {
	return doctor.Print(w, d.Findings, style)
}

func planMigration(h host) (*migrate.Migration, error) {
	if h.inPod {
		return nil, errors.New("cannot see the node's kubelet from this pod; " + doctor.ShowHost)
	}
	machine, err := topology.Read(h.HostRoot)
	if err != nil {
		return nil, h.asGiven(err)
	}
	settings := h.readKubelet()
	// The pool file would be wrong without any one of these files.
	err = errors.Join(errors.Join(settings.Unread...), settings.CPUState.Err, settings.MemoryState.Err)
	if err != nil {
		return nil, fmt.Errorf("cannot read the kubelet's files: %w\nCorrect them, or %s", err, doctor.ShowHost)
	}
	return migrate.Plan(machine, settings, settings.PodNames(h.HostRoot))
}
