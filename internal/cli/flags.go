package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/nri/pkg/api"
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/status/socket"
)

// A choice is a flag with a few allowed values, the default first.
type choice struct {
	value   string
	allowed []string
}

func choiceFlag(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{value: allowed[0], allowed: allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	complete := cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, complete))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	c.value = strings.ToLower(value)
	if !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("use %s", strings.Join(c.allowed, " or "))
	}
	return nil
}

func outputFlag(cmd *cobra.Command) *choice {
	return choiceFlag(cmd, "output", "o", "the form of the output", "text", "json")
}

const hostRootUsage = "the folder that has the host's sys and proc"

// hostRootFlag is for a command that changes the host. It takes the last value, so that the chart's extraArgs can
// overrule the chart.
func hostRootFlag(cmd *cobra.Command, value *string) {
	*value = "/"
	cmd.Flags().Var((*liveRoot)(value), "host-root", hostRootUsage)
	cobra.CheckErr(cmd.MarkFlagDirname("host-root"))
}

type liveRoot string

func (l *liveRoot) String() string { return string(*l) }
func (l *liveRoot) Type() string   { return "string" }

func (l *liveRoot) Set(root string) error {
	if isCapture(root) {
		return errors.New("this command acts on a running host, so it takes a folder and not a capture")
	}
	*l = liveRoot(root)
	return nil
}

// oneHostRootFlag refuses a second value, which a user of plan or check would expect to count.
func oneHostRootFlag(cmd *cobra.Command, value *string) {
	*value = "/"
	cmd.Flags().Var(&oneRoot{root: value}, "host-root", hostRootUsage+", or a capture")
}

type oneRoot struct {
	root  *string
	given bool
}

func (o *oneRoot) String() string { return *o.root }
func (o *oneRoot) Type() string   { return "string" }

func (o *oneRoot) Set(root string) error {
	if o.given && root != *o.root {
		return errors.New("this command takes one machine; run it once for each")
	}
	o.given = true
	*o.root = root
	return nil
}

func hostRootsFlag(cmd *cobra.Command, value *[]string) {
	cmd.Flags().StringArrayVar(value, "host-root", []string{"/"},
		hostRootUsage+", or a capture; repeat it for several machines")
}

func stateDirFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "state-dir", socket.DefaultStateDir, "the daemon's folder, which has its status socket")
	cobra.CheckErr(cmd.MarkFlagDirname("state-dir"))
}

func kubeletDirFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "kubelet-dir", "",
		"the kubelet's folder on the host (default: its --root-dir, or /var/lib/kubelet)")
}

func nriSocketFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "nri-socket", api.DefaultSocketPath, "the runtime's NRI socket")
}

func configFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "config", "", "the pool file; without one, there are the pools shared and exclusive")
}

func nodeLabelFlag(cmd *cobra.Command, value *map[string]string) {
	cmd.Flags().StringToStringVar(value, "node-label", nil,
		"the node's labels, as KEY=VALUE, which choose among a ConfigMap's pool files")
}

func strictFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("strict", false, "exit 1 on a warning too")
}

// keepApart refuses two flags together, with advice that cobra's own check lacks.
func keepApart(cmd *cobra.Command, one, other, advice string) {
	earlier := cmd.PreRunE
	cmd.PreRunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed(one) && cmd.Flags().Changed(other) {
			return fmt.Errorf("--%s cannot go with --%s; %s", one, other, advice)
		}
		if earlier == nil {
			return nil
		}
		return earlier(cmd, args)
	}
}
