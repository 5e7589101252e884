// Package kubectl is the commands of `kubectl corral`. They only read, and only from the API server.
package kubectl

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/corral-nri/corral/internal/base/version"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/internal/kube/client"
)

// errReported makes the exit status 1, for a result that has been printed already.
var errReported = errors.New("reported")

// Run runs a command line, and returns the exit status.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(stderr, "error:", render.Printable(err.Error()))
	}
	return 1
}

// options are the flags of every command.
type options struct {
	rules     *clientcmd.ClientConfigLoadingRules
	overrides clientcmd.ConfigOverrides
	output    string
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-corral",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl corral"},
		Short:             "See which pods are pinned, which nodes have room, and why a pod waits",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetFlagErrorFunc(usageError)
	o := &options{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	flags := root.PersistentFlags()
	flags.StringVar(&o.rules.ExplicitPath, "kubeconfig", "", "Path to the kubeconfig file")
	flags.StringVarP(&o.output, "output", "o", "text", "The form of the output: text or json")
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	clientcmd.BindOverrideFlags(&o.overrides, flags, names)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if o.output != "text" && o.output != "json" {
			return usageError(cmd, fmt.Errorf("--output is %q, but must be text or json", o.output))
		}
		return nil
	}
	root.AddCommand(nodesCommand(o), statusCommand(o), explainCommand(o), doctorCommand(o))
	return root
}

func (o *options) kubeconfig() clientcmd.ClientConfig {
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(o.rules, &o.overrides)
}

func (o *options) connect() (*client.Client, error) {
	config, err := o.kubeconfig().ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("no cluster is configured; set KUBECONFIG, or name a --kubeconfig")
	}
	if err != nil {
		return nil, err
	}
	config.UserAgent = "kubectl-corral/" + version.String()
	return client.New(config)
}

// show prints a result as JSON, or draws it.
func show[T any](cmd *cobra.Command, o *options, result T, draw func(io.Writer, T, render.Style) error) error {
	out := cmd.OutOrStdout()
	if o.output == "json" {
		return render.JSON(out, result)
	}
	return draw(out, result, render.StyleFor(out))
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

func arguments(count int, what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return usageError(cmd, fmt.Errorf("%s takes %s, but got %d", cmd.Name(), what, len(args)))
		}
		return nil
	}
}
