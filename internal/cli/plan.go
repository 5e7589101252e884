package cli

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/base/suggest"
	"github.com/corral-nri/corral/internal/cli/manifest"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/request/all"
	"github.com/corral-nri/corral/internal/simulate/plan"
	"github.com/corral-nri/corral/internal/workload"
)

const namespacePattern = `^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`

type planFlags struct {
	poolFile  string
	fleet     *fleetFlags
	manifests manifest.Options
	strict    *bool
	output    *choice
}

// planInput is what a plan is made from, and what was doubtful in reading it.
type planInput struct {
	machines         []plan.Machine
	pods             []workload.Pod
	poolWarnings     []string
	manifestWarnings []string
}

// A tally is what decides a plan's exit status.
type tally struct{ refusals, warnings int }

func planCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "plan MANIFEST...",
		Short: "Place Pods, Deployments and the like on a machine, without touching it",
		Long: "Place Pods, Deployments and the like on a machine, without touching it.\n" +
			"With several machines, compare corral's scheduling with the default spreading.\n" +
			"A manifest is a file, a folder, or - for standard input. Exits 1 if something does not fit.",
		Example: "  corral plan --example\n" +
			"  corral plan --config pools.yaml app.yaml\n" +
			"  corral plan --example --machines 3\n" +
			"  corral plan --strict --each --host-root node.tar.gz manifests/",
	}
	f := &planFlags{fleet: addFleetFlags(cmd), strict: strictFlag(cmd), output: outputFlag(cmd)}
	configFlag(cmd, &f.poolFile)
	cmd.Flags().StringVarP(&f.manifests.Namespace, "namespace", "n", "default",
		"the namespace of the objects that name none")
	cmd.Flags().BoolVar(&f.manifests.OneOfEach, "each", false,
		"try one pod of each workload alone on the empty machines, whatever its replicas")
	keepApart(cmd, "each", "machines", "a pod that is tried alone needs one machine, so remove --machines")
	cmd.RunE = f.run
	return cmd
}

func (f *planFlags) run(cmd *cobra.Command, paths []string) error {
	in, err := f.read(cmd.InOrStdin(), paths)
	if err != nil {
		return err
	}
	var found tally
	switch {
	case f.manifests.OneOfEach:
		found, err = f.tryEach(cmd, in)
	case len(in.machines) > 1:
		found, err = f.compare(cmd, in)
	default:
		found, err = f.place(cmd, in)
	}
	if err == nil && found.refusals == 0 && *f.strict && found.warnings > 0 {
		return errors.New("the plan has warnings, which --strict does not allow")
	}
	return verdict(err, found.refusals > 0)
}

func (f *planFlags) read(stdin io.Reader, paths []string) (in planInput, err error) {
	if !regexp.MustCompile(namespacePattern).MatchString(f.manifests.Namespace) {
		return in, fmt.Errorf("--namespace %s is no namespace's name; use lower-case letters, digits and -",
			suggest.Quote(f.manifests.Namespace))
	}
	if f.poolFile == "-" && slices.Contains(paths, "-") {
		return in, errors.New("standard input cannot be both --config and a manifest; put one of them in a file")
	}
	pools, err := loadPoolFiles(f.poolFile, stdin)
	if err != nil {
		return in, err
	}
	sites, onMachines, err := f.fleet.layOut(pools)
	if err != nil {
		return in, err
	}
	in.poolWarnings = slices.Concat(pools.warnings, onMachines)
	in.pods, in.manifestWarnings, err = f.loadPods(stdin, paths)
	if err != nil {
		return in, err
	}
	in.machines = f.fleet.machinesAt(sites, in.pods)
	return in, nil
}

func (f *planFlags) loadPods(stdin io.Reader, paths []string) (pods []workload.Pod, warnings []string, err error) {
	if len(paths) == 0 && f.fleet.example {
		return manifest.Example(f.manifests), nil, nil
	}
	if len(paths) == 0 {
		return nil, nil, errors.New("name a manifest, or try `corral plan --example`")
	}
	pods, warnings, err = manifest.Load(paths, stdin, f.manifests)
	if err == nil && len(pods) == 0 {
		const noPod = "the manifests hold no pod that would run; give a Pod, or a workload such as a Deployment"
		err = errors.New(strings.Join(append([]string{noPod}, warnings...), "\n"))
	}
	return pods, warnings, err
}

func (f *planFlags) place(cmd *cobra.Command, in planInput) (tally, error) {
	report := plan.Place(all.Sources, in.machines[0], in.pods)
	report.Config.Path = f.poolFile
	report.Config.Warnings = in.poolWarnings
	report.Warnings = slices.Concat(in.manifestWarnings, report.Warnings)
	found := tally{refusals: len(report.Refusals), warnings: len(plan.WarningsOf(report))}
	return found, show(cmd, f.output, report, render.Report)
}

func (f *planFlags) compare(cmd *cobra.Command, in planInput) (tally, error) {
	result := plan.Compare(all.Sources, in.machines, in.pods)
	result.Warnings = slices.Concat(in.poolWarnings, in.manifestWarnings, result.Warnings)
	found := tally{refusals: len(result.Refusals), warnings: result.CountWarnings()}
	return found, show(cmd, f.output, result, render.Fleet)
}

func (f *planFlags) tryEach(cmd *cobra.Command, in planInput) (tally, error) {
	trials := plan.TryEach(all.Sources, in.machines, in.pods)
	trials.Warnings = slices.Concat(in.poolWarnings, in.manifestWarnings, trials.Warnings)
	found := tally{refusals: len(trials.Refusals), warnings: len(trials.Warnings)}
	return found, show(cmd, f.output, trials, render.Trials)
}
