// Package cli is the commands of the corral binary.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/base/version"
	"github.com/corral-nri/corral/internal/cli/render"
	"github.com/corral-nri/corral/plugin"
)

// errReported makes the exit status 1, for a result that has been printed already.
var errReported = errors.New("reported")

// Main runs the command line, and returns the exit status.
func Main() int {
	root := rootCommand()
	// The runtime starts a pre-installed plugin without arguments.
	if plugin.Preinstalled() && len(os.Args) == 1 {
		root.SetArgs([]string{"run"})
	}
	err := root.Execute()
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) && !errors.Is(err, syscall.EPIPE) {
		fmt.Fprintln(os.Stderr, "corral:", render.Printable(err.Error()))
	}
	return 1
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "corral",
		Short: "Give containers exclusive, NUMA-aligned cores or a shared pool",
		Example: "  corral plan --example   # try it; needs no root\n" +
			"  sudo corral doctor      # check this node\n" +
			"  sudo corral run         # place its containers",
		Version:       version.String(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(usageError)
	root.AddCommand(
		runCommand(),
		topologyCommand(),
		captureCommand(),
		statusCommand(),
		explainCommand(),
		noiseCommand(),
		planCommand(),
		checkCommand(),
		doctorCommand(),
		releaseCommand(),
		standInCommand(),
		versionCommand(),
	)
	addCompletion(root)
	return root
}

// addCompletion adds cobra's command, but has it fail without a shell's name.
// Left alone, it prints its help and succeeds, and the user's shell then runs that text.
func addCompletion(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, err := root.Find([]string{"completion"})
	if err != nil {
		return
	}
	completion.Args = nil
	completion.RunE = func(cmd *cobra.Command, _ []string) error {
		return usageError(cmd, errors.New("name a shell: bash, zsh, fish or powershell"))
	}
}

// untilSignal is for a command that has something to finish. The first signal ends
// the context, and a second one ends the process at once.
func untilSignal(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(parent, syscall.SIGINT, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
}

func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return usageError(cmd, fmt.Errorf("%s takes no argument, but got %q", cmd.Name(), args[0]))
	}
	return nil
}

func oneArgument(what string) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != 1 {
			return usageError(cmd, fmt.Errorf("%s takes one argument, %s, but got %d", cmd.Name(), what, len(args)))
		}
		return nil
	}
}
