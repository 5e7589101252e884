package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/status"
)

type explanation struct {
	render.Explanation
	// StandingBack says why corral has no part in any container's CPUs.
	StandingBack string `json:"standingBack,omitempty"`
}

func drawExplanation(w io.Writer, e explanation, style render.Style) error {
	if e.StandingBack != "" {
		_, err := fmt.Fprintln(w, "corral stands back on this node:", render.Printable(e.StandingBack))
		return err
	}
	return render.Explain(w, e.Explanation, style)
}

func explainCommand() *cobra.Command {
	var stateDir string
	cmd := &cobra.Command{
		Use:   "explain [NAMESPACE/]POD[/CONTAINER]",
		Short: "Say why a container got its CPUs, or was refused",
		Args:  oneArgument("a pod or a container"),
	}
	stateDirFlag(cmd, &stateDir)
	output := outputFlag(cmd)
	completeContainers(cmd, &stateDir)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		report, err := fetchReport(cmd.Context(), stateDir)
		if err != nil {
			return err
		}
		found, err := explain(report, args[0])
		if err != nil {
			return err
		}
		return show(cmd, output, found, drawExplanation)
	}
	return cmd
}

func completeContainers(cmd *cobra.Command, stateDir *string) {
	cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return containerNames(cmd.Context(), *stateDir), cobra.ShellCompDirectiveNoFileComp
	}
}

// containerNames is empty when no daemon answers.
func containerNames(ctx context.Context, stateDir string) (names []string) {
	report, err := fetchReport(ctx, stateDir)
	if err != nil {
		return nil
	}
	for _, c := range report.Containers {
		names = append(names, render.Printable(c.Pod+"/"+c.Name))
	}
	return names
}

func explain(report *status.Report, query string) (explanation, error) {
	otherContainer := func(c status.Container) bool { return !matches(query, c.FullName()) }
	otherRefusal := func(r status.Refusal) bool { return !matches(query, r.FullName()) }
	otherClaim := func(c status.Claim) bool { return !matchesClaim(query, c) }
	found := explanation{StandingBack: report.StandingBack}
	found.Containers = slices.DeleteFunc(slices.Clone(report.Containers), otherContainer)
	found.Claims = slices.DeleteFunc(slices.Clone(report.Claims), otherClaim)
	found.Refusals = slices.DeleteFunc(slices.Clone(report.Refusals), otherRefusal)
	if len(found.Containers)+len(found.Claims)+len(found.Refusals) == 0 && found.StandingBack == "" {
		return explanation{}, fmt.Errorf(
			"no container or recent refusal on this node matches %q; `corral status -o json` lists them", query)
	}
	return found, nil
}

// matches reports whether a query is POD, POD/CONTAINER, NAMESPACE/POD or all three.
func matches(query string, n status.Name) bool {
	forms := []string{n.Pod, n.Pod + "/" + n.Name, n.Namespace + "/" + n.Pod, n.String()}
	return slices.Contains(forms, strings.Trim(query, "/"))
}

// matchesClaim reports whether a query is CLAIM or NAMESPACE/CLAIM, or matches one of the claim's containers.
func matchesClaim(query string, c status.Claim) bool {
	isNamed := slices.Contains([]string{c.Name, c.FullName()}, strings.Trim(query, "/"))
	return isNamed || slices.ContainsFunc(c.Containers, func(n status.Name) bool { return matches(query, n) })
}
