// Package cli is the commands of the corral binary.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"github.com/containerd/nri/pkg/api"
	"github.com/spf13/cobra"

	"github.com/corral-nri/corral/internal/render"
	"github.com/corral-nri/corral/internal/status"
	"github.com/corral-nri/corral/plugin"
)

// errReported makes the exit status 1, for a result that has been printed already.
var errReported = errors.New("reported")

// Main runs the command line, and returns the exit status.
func Main() int {
	root := &cobra.Command{
		Use:           "corral",
		Short:         "Give containers exclusive, NUMA-aligned cores or a shared pool",
		Version:       buildVersion(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(runCommand(), topologyCommand(), statusCommand(), explainCommand(),
		planCommand(), checkCommand(), doctorCommand(), versionCommand())
	if plugin.Preinstalled() && len(os.Args) == 1 {
		root.SetArgs([]string{"run"})
	}
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGINT, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		fmt.Fprintln(os.Stderr, "corral:", err)
	}
	return 1
}

// A choice is a flag with a few allowed values, the default first.
type choice struct {
	value   string
	allowed []string
}

func choiceFlag(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)))
	return c
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if c.value = strings.ToLower(value); !slices.Contains(c.allowed, c.value) {
		return fmt.Errorf("use %s", strings.Join(c.allowed, " or "))
	}
	return nil
}

func outputFlag(cmd *cobra.Command) *choice {
	return choiceFlag(cmd, "output", "o", "the form of the output", "text", "json")
}

// show prints a result as JSON, or draws it.
func show[T any](cmd *cobra.Command, output *choice, result T, draw func(io.Writer, T, render.Style) error) error {
	out := cmd.OutOrStdout()
	if output.value == "text" {
		return draw(out, result, render.StyleFor(out))
	}
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	return encoder.Encode(result)
}

// verdict is the error of a command that has printed a result, good or bad.
func verdict(printing error, bad bool) error {
	if printing == nil && bad {
		return errReported
	}
	return printing
}

func hostRootFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "host-root", "/", "the folder that has the host's sys and proc")
	cobra.CheckErr(cmd.MarkFlagDirname("host-root"))
}

func stateDirFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "state-dir", status.DefaultStateDir, "the daemon's folder, which has its status socket")
	cobra.CheckErr(cmd.MarkFlagDirname("state-dir"))
}

func nriSocketFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "nri-socket", api.DefaultSocketPath, "the runtime's NRI socket")
}

func configFlag(cmd *cobra.Command, value *string) {
	cmd.Flags().StringVar(value, "config", "", "the pool file; without one, there are the pools shared and exclusive")
}
